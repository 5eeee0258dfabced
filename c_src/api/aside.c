#include "api/aside.h"

#include "core/base/clocks.h"
#include "posix/threads.h"

#define SHORT_WAIT_NS (50 * NS_PER_MS)
#define STEP_NS (100 * NS_PER_US)

static __thread struct aside *running;

static void *run(void *aside)
{
    running = aside;
    running->job();
    running->deadline_ns = 0;
    running = NULL;
    return NULL;
}

void aside_run(struct aside *aside, uint64_t limit_ns)
{
    KEEP_ERRNO;
    NO_CANCEL;
    pthread_t thread;
    bool is_first = atomic_compare_exchange_strong(&aside->deadline_ns, &(uint64_t){0},
                                                   clock_raw_ns() + limit_ns);
    if (is_first && thread_start(&thread, "ge_prof_aside", run, aside) != 0) {
        run(aside);
        return;
    }
    while (clock_raw_ns() < aside->deadline_ns)
        clock_sleep_ns(STEP_NS);
    if (is_first && aside->deadline_ns)
        pthread_detach(thread);
    else if (is_first)
        pthread_join(thread, NULL);
}

void aside_hurry(void)
{
    if (running)
        running->deadline_ns = clock_raw_ns() + SHORT_WAIT_NS;
}
