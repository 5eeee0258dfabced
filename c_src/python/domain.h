/* The Domain type, and domains by name. */
#ifndef GE_PROF_PYTHON_DOMAIN_H
#define GE_PROF_PYTHON_DOMAIN_H

#include "python/base.h"

/* The domain that `self` stands for, if it is a Domain; else NULL. */
ge_prof_domain *domain_of(PyObject *self);

/* From a name, a Domain, None or NULL. Returns false with an exception set. */
bool domain_resolve(PyObject *argument, ge_prof_domain **domain);
PyObject *domain_get(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords);
/* `markers` are its four methods that record. */
bool domain_add_type(PyObject *module, PyMethodDef *markers);

#endif
