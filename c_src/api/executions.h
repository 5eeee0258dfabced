/* The calls around a model's execution. Most are declared in ge_prof.h. */
#ifndef GE_PROF_EXECUTIONS_H
#define GE_PROF_EXECUTIONS_H

#include "ge_prof.h"

/* Around a call to ACL, which counts unless something further out is reporting it. */
ge_prof_span executions_before_call(uint32_t model_id, uint64_t inputs);
void executions_after_call(ge_prof_span span, uint32_t model_id, int64_t code);

/* The monitor's half of the span goes on until a wait; this returns the capture's. */
ge_prof_span executions_launched(ge_prof_span span, uint32_t model_id, uint64_t stream);

#endif
