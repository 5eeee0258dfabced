/* The monitor's calls, for `request` and the servers' hooks. A request is its handle. */
#ifndef GE_PROF_PYTHON_REQUESTS_H
#define GE_PROF_PYTHON_REQUESTS_H

#include "python/base.h"

/* These go around a call that begins work, which then belongs to this context's request. */
uint64_t requests_adopt_current(void);

static inline void requests_restore(uint64_t before)
{
    if (before != UINT64_MAX)
        ge_prof_private_request_lend(before);
}

/* The request that the running code works for, or 0. */
uint64_t requests_current(void);
/* Of an id as `request` takes it. Returns false with an exception set. */
bool requests_hash(PyObject *id, uint32_t *hash);

bool requests_add_functions(PyObject *module);

#endif
