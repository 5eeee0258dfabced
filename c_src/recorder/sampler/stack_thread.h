/* The thread that waits for the GIL, so that the keeper never does. It starts when work is first
overdue in a process that has Python, and ends when none has been for a while. */
#ifndef GE_PROF_SAMPLER_STACK_THREAD_H
#define GE_PROF_SAMPLER_STACK_THREAD_H

#include "private.h"

/* NULL in a process with no Python. */
const struct ge_prof_private_python *stack_thread_python(void);

/* For the keeper. The first has the unplaced samples placed; the second gives the CPU time that has
 * taken since it was last asked. `others_wait` if sampled threads may be waiting for the GIL too:
 * hurrying it would wake them all. */
void stack_thread_wake(bool others_wait);
uint64_t stack_thread_take_cost(void);
void stack_thread_stop(void);

/* A child must not be forked while that thread has the GIL, or is asking for it. */
void stack_thread_before_fork(void);
void stack_thread_after_fork(void);
void stack_thread_forget(void);

#endif
