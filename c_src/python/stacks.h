/* Joins the library's sampler to ge_prof._in_process.stacks. */
#ifndef GE_PROF_PYTHON_STACKS_H
#define GE_PROF_PYTHON_STACKS_H

#include "python/base.h"

bool stacks_add_functions(PyObject *module);

#endif
