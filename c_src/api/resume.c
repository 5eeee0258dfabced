#include "api/resume.h"

#include "core/base/clocks.h"
#include "core/gate.h"
#include "posix/threads.h"

#define WAIT_NS NS_PER_S
#define STEP_NS (100 * NS_PER_US)

static _Atomic uint64_t deadline_ns;

static void *run(void *resume)
{
    ((void (*)(void))resume)();
    return NULL;
}

void resume_aside(void (*resume)(void))
{
    uint64_t none = 0;
    pthread_t thread;
    bool is_first = atomic_compare_exchange_strong(&deadline_ns, &none, clock_raw_ns() + WAIT_NS);
    if (is_first && thread_start(&thread, "ge_prof_resume", run, resume) != 0) {
        resume();
        return;
    }
    while (is_first ? pthread_tryjoin_np(thread, NULL) != 0 : gate_allows(GATE_FORKED)) {
        if (clock_raw_ns() >= deadline_ns) {
            if (is_first)
                pthread_detach(thread);
            return;
        }
        clock_sleep_ns(STEP_NS);
    }
}

void resume_forget(void)
{
    deadline_ns = 0;
}
