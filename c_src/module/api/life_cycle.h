/* What GE's names and the hooks need of the life cycle, beyond the calls in ge_prof.h. */
#ifndef GE_PROF_LIFE_CYCLE_H
#define GE_PROF_LIFE_CYCLE_H

#include "ge_prof.h"
#include "module/session/devices.h"

ge_prof_result life_cycle_deinit(void);
ge_prof_result life_cycle_open_device(struct device device);

/* See acl_calls.h. */
void life_cycle_arm_by_default(void);
void life_cycle_before_exit(void);

#endif
