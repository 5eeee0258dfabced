/* Starting threads, and waking them. */
#ifndef GE_PROF_POSIX_THREADS_H
#define GE_PROF_POSIX_THREADS_H

#include "core/base/locks.h"

/* Starts a thread that blocks all signals. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* A counter to sleep on. Unlike a condition variable it holds no lock, so a fork cannot harm it. */
typedef _Atomic uint32_t wakeup;

/* Sleeps until `event` differs from `seen`, a signal arrives, or the time is up. Keeps errno. */
void wakeup_wait(wakeup *event, uint32_t seen, uint64_t timeout_ns);
void wakeup_signal(wakeup *event);

#endif
