#include "posix/threads.h"

#include "core/base/clocks.h"

#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/prctl.h>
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

void thread_be_prompt(void)
{
    enum { SLACK_NS = 10000, SHORTEST_SLICE_NS = 100000 };
    struct { /* the kernel's sched_attr, which older C libraries lack */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } own = {0};
    prctl(PR_SET_TIMERSLACK, SLACK_NS);
    /* A filter such as systemd's ~@resources would kill the process for asking. */
    if (prctl(PR_GET_SECCOMP) > 0 || syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 ||
        own.policy != SCHED_OTHER)
        return;
    own.slice_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &own, 0);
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
