/* Threads, waiting, and scope guards. */
#ifndef GE_PROF_THREADS_H
#define GE_PROF_THREADS_H

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define CACHE_LINE 128 /* Kunpeng's last-level line; also keeps x86's paired lines apart */

/* For a few bytes that every record reads. A dlopened library gets these from the loader's small
 * reserve, and saves a call for each access. */
#define FAST_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Starts a thread that blocks all signals. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* A counter to sleep on. Unlike a condition variable it holds no lock, so a fork cannot harm it. */
typedef _Atomic uint32_t wakeup;

/* Sleeps until `event` differs from `seen`, a signal arrives, or the time is up. Keeps errno. */
void wakeup_wait(wakeup *event, uint32_t seen, uint64_t timeout_ns);
void wakeup_signal(wakeup *event);

static inline void errno_restore(const int *saved)
{
    errno = *saved;
}

static inline void mutex_release(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Restores errno when the enclosing block ends. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(errno_restore), unused)) = errno

/* Holds `mutex` until the enclosing block ends. */
#define HOLD(mutex)                                                                                \
    pthread_mutex_t *const held_mutex __attribute__((cleanup(mutex_release), unused)) =            \
        (pthread_mutex_lock(mutex), (mutex))

#endif
