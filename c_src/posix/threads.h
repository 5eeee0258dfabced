/* Threads, waiting, and scope guards. */
#ifndef GE_PROF_THREADS_H
#define GE_PROF_THREADS_H

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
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

/* Restores errno when the enclosing block ends. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(errno_restore), unused)) = errno

/* Each library counts the locks that a thread holds, so that the host's code never runs under one.
 */
extern FAST_THREAD_LOCAL struct locks {
    unsigned held;
    void (*deferred)(void);
} locks __attribute__((visibility("hidden")));

/* Calls `work` now, or when this thread has released its last lock. A library has one such work. */
void locks_after(void (*work)(void));

static inline void lock_take(pthread_mutex_t *mutex)
{
    locks.held++;
    pthread_mutex_lock(mutex);
}

/* Returns false if the time is up first. */
bool lock_take_within(pthread_mutex_t *mutex, uint64_t timeout_ns);

static inline void lock_release(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    if (--locks.held == 0 && locks.deferred)
        locks_after(locks.deferred);
}

static inline void lock_release_held(pthread_mutex_t *const *mutex)
{
    lock_release(*mutex);
}

/* Holds `mutex` until the enclosing block ends. */
#define HOLD(mutex)                                                                                \
    pthread_mutex_t *const held_mutex __attribute__((cleanup(lock_release_held), unused)) =        \
        (lock_take(mutex), (mutex))

static inline void locks_leave_others(const unsigned *unused)
{
    (void)unused;
    locks.held--;
}

/* For a block that runs under another library's lock. What it defers waits for a later release. */
#define UNDER_OTHERS_LOCK                                                                          \
    const unsigned others_lock __attribute__((cleanup(locks_leave_others), unused)) = locks.held++

/* Held around calls in which libc takes a lock that a fork does not reset: the loader's and the
 * time zone's. Each library's fork handler waits for it, briefly, since a library's constructor may
 * be waiting for that fork. */
extern pthread_mutex_t libc_lock;
bool libc_before_fork(void); /* returns whether it has the lock */
void libc_after_fork(void);
void libc_in_child(void);

/* In a forked child: makes the lock free, whoever held it. */
void lock_renew(pthread_mutex_t *mutex, bool recursive);

#endif
