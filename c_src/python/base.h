/* What all of the module _fast needs: the calls that a server makes for each request.
 *
 * It is written by hand because cffi gives up the GIL on every call, after which a busy process
 * can take milliseconds to get it back. Nothing here gives it up unless it has to wait, and it
 * guards all state here. */
#ifndef GE_PROF_PYTHON_BASE_H
#define GE_PROF_PYTHON_BASE_H

#undef _GNU_SOURCE /* Python.h defines it again */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "private.h"

/* In the limited API from Python 3.10. Python 3.9 has them too, with the same meaning. */
#ifndef METH_FASTCALL
#define METH_FASTCALL 0x0080
#endif
PyAPI_FUNC(const char *) PyUnicode_AsUTF8AndSize(PyObject *text, Py_ssize_t *size);
#define IMMUTABLE_TYPE (1UL << 8) /* which 3.9 ignores */

static inline PyObject *new_reference(PyObject *object)
{
    Py_XINCREF(object);
    return object;
}

/* For a call of our own whose failure must not reach the program. */
static inline PyObject *fast_quietly(PyObject *result)
{
    if (!result)
        PyErr_Clear();
    return result;
}

#define NEEDS(wanted)                                                                              \
    if (count != (wanted))                                                                         \
    return PyErr_Format(PyExc_TypeError, "this takes %d arguments", wanted)

#define FAST_CALL(function) (PyCFunction)(void (*)(void))(function)
enum { KEYWORDS = METH_FASTCALL | METH_KEYWORDS };

#endif
