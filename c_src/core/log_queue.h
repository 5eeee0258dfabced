/* How the Python package fetches messages. It is no stable interface. */
#ifndef GE_PROF_CORE_LOG_QUEUE_H
#define GE_PROF_CORE_LOG_QUEUE_H

#pragma GCC visibility push(default)
/* Leaves messages for Python to fetch. Calling it from one of our threads would need the GIL, which
 * a thread that waits for that one may hold. The keeper calls `nudge` when a warning is waiting. */
void ge_prof_private_log_queue(void (*nudge)(void));
extern int ge_prof_private_log_waiting;
char *ge_prof_private_log_take(int *level);
#pragma GCC visibility pop

#endif
