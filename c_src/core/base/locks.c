#include "core/base/locks.h"

#include "core/base/clocks.h"

enum { STEP_NS = 100000 };

FAST_THREAD_LOCAL struct locks locks;
static pthread_rwlock_t libc_lock = PTHREAD_RWLOCK_INITIALIZER; /* a fork is its writer */

void locks_after(void (*work)(void))
{
    KEEP_ERRNO;
    locks.deferred = locks.held ? work : NULL;
    if (!locks.held)
        work();
}

/* By polling, since pthread_mutex_timedlock goes by the wall clock, which may step. */
bool lock_take_within(pthread_mutex_t *mutex, uint64_t timeout_ns)
{
    for (uint64_t began = clock_raw_ns(); pthread_mutex_trylock(mutex) != 0;
         clock_sleep_ns(STEP_NS))
        if (clock_raw_ns() - began >= timeout_ns)
            return false;
    locks.held++;
    return true;
}

void lock_renew(pthread_mutex_t *mutex, bool recursive)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, recursive ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_DEFAULT);
    pthread_mutex_init(mutex, &kind);
}

static FAST_THREAD_LOCAL bool forks_with_libc_lock;

bool libc_enter(void)
{
    locks.held++;
    return !forks_with_libc_lock && pthread_rwlock_rdlock(&libc_lock) == 0;
}

void libc_leave(const bool *has_lock)
{
    if (*has_lock)
        pthread_rwlock_unlock(&libc_lock);
    if (--locks.held == 0 && locks.deferred)
        locks_after(locks.deferred);
}

bool libc_before_fork(void)
{
    KEEP_ERRNO;
    for (uint64_t began = clock_raw_ns(); pthread_rwlock_trywrlock(&libc_lock) != 0;
         clock_sleep_ns(STEP_NS))
        if (clock_raw_ns() - began >= 200 * NS_PER_MS)
            return false;
    return forks_with_libc_lock = true;
}

void libc_after_fork(void)
{
    if (forks_with_libc_lock)
        pthread_rwlock_unlock(&libc_lock);
    forks_with_libc_lock = false;
}

void libc_in_child(void)
{
    libc_after_fork(); /* the thread has a new id, so only ThreadSanitizer heeds this */
    pthread_rwlock_init(&libc_lock, NULL);
}
