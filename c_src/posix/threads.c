#include "posix/threads.h"

#include "posix/clocks.h"

#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

FAST_THREAD_LOCAL struct locks locks;
pthread_mutex_t libc_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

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
    enum { STEP_NS = 100000 };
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

bool libc_before_fork(void)
{
    KEEP_ERRNO;
    forks_with_libc_lock = lock_take_within(&libc_lock, 200 * NS_PER_MS);
    locks.held -= forks_with_libc_lock; /* so that its release runs nothing deferred */
    return forks_with_libc_lock;
}

void libc_after_fork(void)
{
    if (forks_with_libc_lock)
        pthread_mutex_unlock(&libc_lock);
}

void libc_in_child(void)
{
    libc_after_fork(); /* libc refuses, since the thread has a new id, but ThreadSanitizer needs it
                        */
    lock_renew(&libc_lock, true);
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        pthread_setname_np(*thread, name);
    return error;
}

void wakeup_wait(wakeup *event, uint32_t seen, uint64_t timeout_ns)
{
    KEEP_ERRNO;
    struct timespec timeout = clock_duration(timeout_ns);
    syscall(SYS_futex, event, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
}

void wakeup_signal(wakeup *event)
{
    atomic_fetch_add(event, 1);
    syscall(SYS_futex, event, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
