/* A call's arguments and texts. */
#ifndef GE_PROF_PYTHON_ARGUMENTS_H
#define GE_PROF_PYTHON_ARGUMENTS_H

#include "python/base.h"

/* Sorts a fast call's arguments into `out`, in the order of `names`, which ends with NULL. The
 * first is required; those not given are NULL. Returns false with an exception set. */
bool arguments_sort(const char *function, const char *const *names, PyObject *const *arguments,
                    Py_ssize_t count, PyObject *keywords, PyObject **out);

/* The tp_new of a type whose objects only our functions make. */
PyObject *arguments_refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords);

bool text_check_slowly(PyObject *text);

/* Whether it is str or bytes; if not, an exception is set. */
static inline bool text_check(PyObject *text)
{
    return PyUnicode_CheckExact(text) || text_check_slowly(text);
}

/* The bytes of checked text, valid until text_release. Never fails: no memory gives no text. */
struct text {
    const char *data;
    size_t size;
    PyObject *owner;
};

struct text text_read(PyObject *text);

static inline void text_release(struct text text)
{
    Py_XDECREF(text.owner);
}

#endif
