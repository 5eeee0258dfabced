#include "posix/threads.h"

#include "core/base/clocks.h"

#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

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
    KEEP_ERRNO;
    atomic_fetch_add(event, 1);
    syscall(SYS_futex, event, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
