#include "recorder/sampler/stack_thread.h"

#include "core/base/clocks.h"
#include "core/status.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/samples.h"

#include <string.h>
#include <unistd.h>

#define LONGEST_IDLE_NS (10 * NS_PER_S)
#define LONG_WAIT_NS (8 * NS_PER_MS)
#define LONGEST_HOLD_NS NS_PER_S
#define LONGEST_FORK_WAIT_NS (100 * NS_PER_MS)

static const struct ge_prof_private_python *_Atomic python;

static struct {
    wakeup wanted;
    atomic_bool is_running, has_second, stops;
    atomic_int holds, in_python;
    _Atomic uint64_t cost_ns, asked_ns; /* the second is 0 unless it is waiting for the GIL */
} stacks;

const struct ge_prof_private_python *stack_thread_python(void)
{
    return python;
}

static void take(enum ge_prof_private_turn turn)
{
    uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    stacks.in_python++;
    const struct ge_prof_private_python *taker = stacks.holds > 0 ? NULL : python;
    const char *failure = taker ? taker->take_stacks(turn) : NULL;
    stacks.in_python--;
    if (failure)
        status_warn("some slow work has no stack, because of a fault in ge_prof: %s", failure);
    stacks.cost_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

static void *run(void *unused)
{
    for (uint32_t seen = stacks.wanted - 1; seen != stacks.wanted && !stacks.stops;) {
        seen = stacks.wanted;
        stacks.asked_ns = clock_raw_ns();
        take(GE_PROF_NEXT_TURN);
        stacks.asked_ns = 0;
        wakeup_wait(&stacks.wanted, seen, LONGEST_IDLE_NS);
    }
    take(GE_PROF_LAST_TURN);
    stacks.is_running = false;
    return unused;
}

/* A call that keeps the GIL for long is on its line only until its thread has the GIL again. The
 * first thread has to ask for it, and so may not be next; this one only queues, and so is. */
static void *run_second(void *unused)
{
    take(GE_PROF_ONLY_TURN);
    stacks.has_second = false;
    return unused;
}

static void start_once(atomic_bool *is_running, void *(*function)(void *))
{
    pthread_t thread;
    if (atomic_exchange(is_running, true))
        return;
    if (thread_start(&thread, "ge_prof_stacks", function, NULL) == 0)
        pthread_detach(thread);
    else
        *is_running = false;
}

void stack_thread_wake(bool others_wait)
{
    uint64_t asked_ns = stacks.asked_ns;
    stacks.stops = false;
    wakeup_signal(&stacks.wanted);
    start_once(&stacks.is_running, run);
    const struct ge_prof_private_python *known = python;
    if (known && asked_ns && clock_raw_ns() - asked_ns > LONG_WAIT_NS) {
        if (!others_wait)
            known->hurry_again();
        start_once(&stacks.has_second, run_second);
    }
}

uint64_t stack_thread_take_cost(void)
{
    return atomic_exchange(&stacks.cost_ns, 0);
}

void stack_thread_stop(void)
{
    stacks.stops = true;
    wakeup_signal(&stacks.wanted);
}

static void wait_until_out(uint64_t limit_ns)
{
    KEEP_ERRNO;
    NO_CANCEL;
    for (uint64_t began = clock_raw_ns(); stacks.in_python && clock_raw_ns() - began < limit_ns;)
        clock_sleep_ns(NS_PER_MS / 10);
}

void stack_thread_before_fork(void)
{
    const struct ge_prof_private_python *known = python;
    stacks.holds++;
    if (stacks.in_python && known && known->gil_holder(NULL) != (uintptr_t)pthread_self())
        wait_until_out(LONGEST_FORK_WAIT_NS);
}

void stack_thread_after_fork(void)
{
    stacks.holds--;
}

void stack_thread_forget(void)
{
    memset(&stacks, 0, sizeof stacks);
}

void ge_prof_private_set_python(const struct ge_prof_private_python *given)
{
    if (!given)
        stack_thread_stop();
    for (int ms = 0; !given && stacks.is_running && ms < (int)(LONGEST_HOLD_NS / NS_PER_MS); ms++)
        clock_sleep_ns(NS_PER_MS);
    const struct ge_prof_private_python *last = atomic_exchange(&python, given);
    if (!given)
        wait_until_out(LONGEST_HOLD_NS);
    if (!given && last)
        last->end_hurry();
}

void ge_prof_private_hold_stacks(bool holds)
{
    stacks.holds += holds ? 1 : -(stacks.holds > 0);
    if (holds)
        wait_until_out(LONGEST_HOLD_NS);
}

bool ge_prof_private_next_unplaced(struct ge_prof_private_unplaced *next)
{
    HOLD_QUICK(&monitor_lock);
    const struct sampled *sampled = samples_next_unplaced(&next->place);
    if (!sampled)
        return false;
    const SampleRecord *record = &sampled->shared.unplaced.record;
    const struct flight *flight = own_flight(sampled->shared.ticket);
    *next = (struct ge_prof_private_unplaced){
        .place = next->place,
        .ticket = sampled->shared.ticket,
        .thread = record->thread,
        .first_thread = flight ? flight->work.thread : 0,
        .pthread = sampled->pthread,
        .gil_holder = sampled->gil_holder,
        .is_open = flight != NULL,
        .is_beat = sampled->kind == WORK_EVENT_LOOP,
        .is_inside = record->is_inside,
        .is_locked = record->times[TIME_LOCKED] > 0,
    };
    return true;
}

void ge_prof_private_place(const struct ge_prof_private_unplaced *unplaced,
                           const struct ge_prof_private_stacks *found)
{
    HOLD_QUICK(&monitor_lock);
    struct sampled *sampled = samples_at(unplaced->place, unplaced->ticket);
    struct flight *flight = own_flight(unplaced->ticket);
    if (flight && found->worker)
        flight->worker = found->worker;
    /* Python may take the GIL from our thread, and run past the work's end before it is looked at.
     */
    struct ge_prof_private_stacks only_holder = {.holder = found->holder};
    if (sampled && sampled->shared.unplaced.to_ns)
        samples_place(sampled, flight ? found : &only_holder);
}

bool ge_prof_private_request_id(uint64_t request, char *id)
{
    uint32_t pid = (uint32_t)getpid();
    HOLD_QUICK(&monitor_lock);
    const struct flight *flight = own_flight((uint32_t)request);
    if (flight)
        monitor_request_id(flight, pid, id);
    return flight;
}
