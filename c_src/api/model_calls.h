/* The public calls on models. Most are declared in ge_prof.h. */
#ifndef GE_PROF_MODEL_CALLS_H
#define GE_PROF_MODEL_CALLS_H

#include "acl_calls.h"

/* Members of core/observers.h. */
bool model_calls_report_load(uint32_t model_id, const char *name);
void model_calls_report_unload(uint32_t model_id);

struct ge_prof_private_acl_load model_calls_before_acl(const struct ge_prof_private_source *source);

#endif
