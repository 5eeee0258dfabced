/* The public calls on models. Most are declared in ge_prof.h. */
#ifndef GE_PROF_MODEL_CALLS_H
#define GE_PROF_MODEL_CALLS_H

#include "module/acl_calls.h"

/* ge_prof_model_report_load, returning false if the collector refused the record. */
bool model_calls_report_load(uint32_t model_id, const char *name);

struct ge_prof_private_acl_load model_calls_before_acl(const struct ge_prof_private_source *source);

#endif
