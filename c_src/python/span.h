/* What `range` and `execute` return: a context manager and a decorator. Its state is its own, not
 * its thread's, so tasks that take turns on a thread cannot mix up their spans. */
#ifndef GE_PROF_PYTHON_SPAN_H
#define GE_PROF_PYTHON_SPAN_H

#include "python/base.h"

PyObject *span_new_range(ge_prof_domain *domain, PyObject *text, void *stream);
PyObject *span_new_execution(uint32_t model_id);
bool span_add_type(PyObject *module);

#endif
