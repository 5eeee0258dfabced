/* The loaders' calls that the hooks time. */
#ifndef GE_PROF_PYTHON_HOOKED_CALLS_H
#define GE_PROF_PYTHON_HOOKED_CALLS_H

#include "python/base.h"

bool hooked_calls_add_functions(PyObject *module);

#endif
