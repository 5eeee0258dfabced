/* Locks and scope guards. */
#ifndef GE_PROF_LOCKS_H
#define GE_PROF_LOCKS_H

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CACHE_LINE 128 /* Kunpeng's last-level line; also keeps x86's paired lines apart */

/* For a few bytes that every record reads. A dlopened library gets these from the loader's small
 * reserve, and saves a call for each access. */
#define FAST_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

static inline void errno_restore(const int *saved)
{
    errno = *saved;
}

/* Restores errno when the enclosing block ends. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(errno_restore), unused)) = errno

static inline int cancel_disable(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void cancel_restore(const int *state)
{
    pthread_setcancelstate(*state, NULL);
}

/* For a block that uses files: pthread_cancel would otherwise end it with our locks held. */
#define NO_CANCEL                                                                                  \
    const int cancel_state __attribute__((cleanup(cancel_restore), unused)) = cancel_disable()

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

/* For a block with calls in which libc takes a lock that a fork does not reset: the loader's and
 * the time zone's. Each library's fork handler waits for such blocks, briefly, since a library's
 * constructor may be waiting for that fork. They do not wait for one another: a constructor that
 * calls us holds the loader's lock. */
#define IN_LIBC const bool in_libc __attribute__((cleanup(libc_leave), unused)) = libc_enter()
bool libc_enter(void);
void libc_leave(const bool *has_lock);
bool libc_before_fork(void); /* returns whether it has the lock */
void libc_after_fork(void);
void libc_in_child(void);

/* In a forked child: makes the lock free, whoever held it. */
void lock_renew(pthread_mutex_t *mutex, bool recursive);

#endif
