/* pyACL's calls, each told to the module as the preloaded library tells C's. */
#ifndef GE_PROF_PYTHON_PYACL_H
#define GE_PROF_PYTHON_PYACL_H

#include "python/base.h"

/* Calls `function`. `hook` is a tuple of the call's name, as bytes; its kind; the places of its
 * `first`, of a factor of that, and of its `second`, or -1; the status that means done; and what
 * reads CANN's text, or None. If it is an execution, `span` is that. */
PyObject *pyacl_call(PyObject *hook, PyObject *function, PyObject *args, PyObject *kwargs,
                     ge_prof_span span);

/* That argument as a number; or 0. It raises nothing. */
uint64_t pyacl_argument(PyObject *args, Py_ssize_t place);

bool pyacl_add_functions(PyObject *module);

#endif
