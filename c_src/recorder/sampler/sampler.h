/* Samples what the threads of overdue work are doing. The keeper runs all of it, while the monitor
is on. */
#ifndef GE_PROF_SAMPLER_SAMPLER_H
#define GE_PROF_SAMPLER_SAMPLER_H

#include <stdint.h>

/* Returns how long the keeper may sleep. */
uint64_t sampler_look(void);

/* After a sleep that ended this late. */
void sampler_woke(uint64_t late_ns);

void sampler_forget(void);

#endif
