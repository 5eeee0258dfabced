#include "core/gate.h"

#include "core/base/clocks.h"
#include "core/status.h"

#include <sys/syscall.h>
#include <unistd.h>

#define DRAIN_LIMIT_NS (500 * NS_PER_MS) /* longer than a call waits for a stalled disk */
#define DRAIN_STEP_NS (20 * NS_PER_US)

enum { OF_CAPTURE = GATE_RECORDING | GATE_TASK_TIME | GATE_MARKERS | GATE_SPANS };

struct gate gate;
unsigned ge_prof_gate_flags;
FAST_THREAD_LOCAL struct gate_thread gate_thread;

void gate_meet_thread(void)
{
    static atomic_uint met;
    gate_thread = (struct gate_thread){&gate.counters[met++ % GATE_COUNTERS], (uint32_t)getpid(),
                                       (uint32_t)syscall(SYS_gettid), pthread_self()};
}

static void replace_flags(unsigned mask, unsigned flags)
{
    unsigned before = __atomic_load_n(&ge_prof_gate_flags, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&ge_prof_gate_flags, &before, (before & ~mask) | flags,
                                        true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
    }
}

void gate_open(const struct library *library, bool task_time)
{
    if (!gate_allows(GATE_RECORDING))
        gate.capture++;
    gate.library = library;
    replace_flags(OF_CAPTURE, GATE_RECORDING | (task_time ? GATE_TASK_TIME : 0) |
                                  (library->traits->takes_markers ? GATE_MARKERS : 0) |
                                  (library->traits->takes_spans ? GATE_SPANS : 0));
}

void gate_close(void)
{
    replace_flags(OF_CAPTURE, 0);
}

void gate_set_task_time(bool is_on)
{
    replace_flags(GATE_TASK_TIME, is_on ? GATE_TASK_TIME : 0);
}

void gate_set_forked(bool forked)
{
    replace_flags(GATE_FORKED, forked ? GATE_FORKED : 0);
}

void gate_set_monitor(bool is_on)
{
    replace_flags(GATE_MONITOR, is_on ? GATE_MONITOR : 0);
}

void gate_drain(void)
{
    uint64_t deadline = clock_raw_ns() + DRAIN_LIMIT_NS;
    for (struct gate_counter *counter = gate.counters; counter < gate.counters + GATE_COUNTERS;
         counter++)
        while (counter->inside > 0 && !gate_allows(GATE_RECORDING) && clock_raw_ns() < deadline)
            clock_sleep_ns(DRAIN_STEP_NS);
}

void gate_count_lost(const struct library *library, uint64_t records)
{
    if (library && library->extension)
        library->extension->count_dropped(records);
    else
        status_count_dropped(records);
}

void gate_count_refused(const struct library *library, int32_t result)
{
    if (result == MSPROF_OK || library->extension)
        return;
    status_count_dropped(1);
    status_warn("the %s collector refused a record (error %d); such records are counted as "
                "dropped",
                library->traits->name, result);
}

void gate_forget(void)
{
    gate_close();
    gate_thread.counter = NULL;
    for (int i = 0; i < GATE_COUNTERS; i++)
        gate.counters[i].inside = 0;
}
