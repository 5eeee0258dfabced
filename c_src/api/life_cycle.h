/* What the hooks need of the life cycle, beyond the calls in ge_prof.h. */
#ifndef GE_PROF_LIFE_CYCLE_H
#define GE_PROF_LIFE_CYCLE_H

#include "ge_prof.h"

void life_cycle_resume_child(void);
/* In a forked child. */
void life_cycle_forget(void);

/* See acl_calls.h. */
void life_cycle_arm_by_default(void);
void life_cycle_before_exit(void);
void life_cycle_note_profiler(bool begins);
/* As ge_prof_device_open, but it never waits for good. */
void life_cycle_note_device(uint32_t id);
/* For a worker that may leave by _exit. */
void life_cycle_write_totals(void);

#endif
