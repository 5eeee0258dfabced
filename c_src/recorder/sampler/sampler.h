/* Samples what the threads of overdue work are doing. The keeper runs all of it, while the monitor
 * is on.
 *
 * Samples are 10 ms apart at first, then a tenth of the work's age, and a second at most. They
 * take a sixtieth of a core, so in a crowd each gets fewer, and each route's oldest come first. A
 * crowd of five or more has a sixtieth of its own, and is looked at each second whatever that
 * costs. Work keeps 64 distinct samples, and a process 4,096 sampled requests and 1,024 distinct
 * stacks of 2 kB. A thread's state is read from /proc without the GIL; a wait for the GIL is known
 * by the address of its futex, which python/gil.c finds. */
#ifndef GE_PROF_SAMPLER_SAMPLER_H
#define GE_PROF_SAMPLER_SAMPLER_H

#include <stdint.h>

/* Returns how long the keeper may sleep. */
uint64_t sampler_look(void);

/* After a sleep that ended this late. */
void sampler_woke(uint64_t late_ns);

void sampler_forget(void);

#endif
