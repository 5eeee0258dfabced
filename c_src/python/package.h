/* Calls back into the Python package. */
#ifndef GE_PROF_PYTHON_PACKAGE_H
#define GE_PROF_PYTHON_PACKAGE_H

#include "python/base.h"

/* Returns false with an exception set. */
bool fast_find_package(void);

/* A new reference to one of the module's functions, or NULL with an exception set. */
PyObject *fast_function(const char *name);

/* A new reference to what a module has under that name, or NULL with an exception set. */
PyObject *fast_import(const char *module, const char *name);

/* The text of the failure that an exception or a code stands for, or NULL. It raises nothing. */
PyObject *fast_failure_of(PyObject *outcome);

/* Passes on messages that the library has queued. Returns false with an exception set. */
bool fast_flush_log_slowly(void);

static inline bool fast_flush_log(void)
{
    return !__atomic_load_n(&ge_prof_private_log_waiting, __ATOMIC_RELAXED) ||
           fast_flush_log_slowly();
}

#endif
