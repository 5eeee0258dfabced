#include "recorder/sampler/sampler.h"

#include "core/base/clocks.h"
#include "core/gate.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/samples.h"
#include "recorder/sampler/overdue.h"
#include "recorder/sampler/stack_thread.h"

#include <limits.h>
#include <string.h>

#define LEAST_PAUSE_NS (10 * NS_PER_MS)
#define COMPUTING_PAUSE_NS (25 * NS_PER_MS)
#define LONGEST_PAUSE_NS NS_PER_S
#define QUIET_NS NS_PER_S /* after which the keeper sleeps until work begins */
#define LEAST_THROTTLE_NS (10 * NS_PER_MS)
#define LEAST_STOP_NS (50 * NS_PER_MS)
#define THROTTLE_LASTS_NS (250 * NS_PER_MS) /* the kernel counts one only at its end */
#define GIL_RETRY_NS (5 * NS_PER_MS)
#define GIL_IS_KEPT_NS (250 * NS_PER_MS)
/* Sampling takes a sixtieth of a core, but may run this far ahead of that. */
#define MOST_DEBT_NS (1500 * NS_PER_MS)
#define DEBTORS_PAUSE_NS (25 * NS_PER_MS)
enum { AGE_IN_PAUSES = 10, TIME_IN_COSTS = 60, LEAST_CROWD = 5 };

static struct {
    /* A crowd pays apart, or the next slow request would get no sample until that debt was paid. */
    uint64_t paid_until_ns[2]; /* by whether it is a crowd */
    bool was_crowd;            /* in the last look */
    uint64_t asks_if_quiet_ns;
    uint32_t serial;
    bool is_quiet;
    uint64_t throttlings, counted_ns, throttled_ns, own_runnable_ns;
} sampler;

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static uint64_t pause_at(uint64_t age_ns)
{
    uint64_t pause_ns = least(age_ns / AGE_IN_PAUSES, LONGEST_PAUSE_NS);
    return pause_ns > LEAST_PAUSE_NS ? pause_ns : LEAST_PAUSE_NS;
}

static bool is_throttled(uint64_t now_ns, uint64_t pause_ns)
{
    if (now_ns - sampler.counted_ns >= pause_ns) {
        uint64_t count = thread_throttlings();
        if (count > sampler.throttlings && sampler.counted_ns)
            sampler.throttled_ns = now_ns;
        sampler.throttlings = count;
        sampler.counted_ns = now_ns;
    }
    return sampler.throttled_ns && now_ns - sampler.throttled_ns < THROTTLE_LASTS_NS;
}

/* Returns how long the keeper has waited for a core since the last call. */
static uint64_t own_wait_for_core(void)
{
    uint64_t before_ns = sampler.own_runnable_ns;
    return (sampler.own_runnable_ns = thread_read(gate_this_thread()->tid).runnable_ns) - before_ns;
}

void sampler_woke(uint64_t late_ns)
{
    if (late_ns < LEAST_THROTTLE_NS)
        return;
    bool had_a_core = 2 * own_wait_for_core() < late_ns;
    bool was_throttled = is_throttled(clock_raw_ns(), 0);
    if (was_throttled || (had_a_core && late_ns >= LEAST_STOP_NS))
        monitor_note(was_throttled ? WORK_THROTTLED : WORK_STOPPED, "", 0, late_ns, 0);
}

/* Where the futex's address is hidden, a wait for the GIL is known by its waking to ask again. */
static bool waits_for_gil(const struct thread_reading *now, const struct thread_reading *before)
{
    const struct ge_prof_private_python *python = stack_thread_python();
    uint32_t holder = 0;
    if (!python || now->futex)
        return python && now->futex - python->gil < python->gil_size;
    return before && python->gil_holder(&holder) && holder != now->thread &&
           (now->turns - before->turns) * 2 * GIL_RETRY_NS >= now->time_ns - before->time_ns;
}

/* The TIME_ of a thread that is not running; or 0. */
static uint8_t sleep_of(const struct thread_reading *now, const struct thread_reading *before)
{
    if (now->doing == THREAD_ON_FUTEX)
        return waits_for_gil(now, before) ? TIME_GIL : TIME_LOCKED;
    if (now->doing == THREAD_ON_DISK)
        return before && now->major_faults > before->major_faults ? TIME_PAGING : TIME_DISK;
    return now->doing == THREAD_ASLEEP ? TIME_SLEPT : 0;
}

/* Adds what the kernel has counted between two readings. Returns the rest of that time. */
static uint64_t add_counted(float *times, const struct thread_reading *now,
                            const struct thread_reading *before, bool throttled)
{
    uint64_t rest_ns = now->time_ns - before->time_ns;
    uint64_t ran_ns = least(now->ran_ns - before->ran_ns, rest_ns);
    rest_ns -= ran_ns;
    /* A wait for a core is counted only when it ends. */
    bool still_waits = now->doing == THREAD_RUNNABLE && before->doing == THREAD_RUNNABLE &&
                       (now->turns == before->turns || throttled);
    uint64_t waited_ns =
        still_waits ? rest_ns : least(now->runnable_ns - before->runnable_ns, rest_ns);
    times[TIME_RAN] += (float)ran_ns;
    times[throttled ? TIME_THROTTLED : TIME_NO_CORE] += (float)waited_ns;
    times[TIME_SYSTEM] += (float)(now->system_ns - before->system_ns);
    times[TIME_FAULTS] += (float)(now->minor_faults - before->minor_faults);
    return rest_ns - waited_ns;
}

struct gil {
    uint64_t holder;
    uint32_t thread;
};

static void add(struct sampled *sampled, const struct overdue *work,
                const struct thread_reading *now, struct gil gil, bool throttled)
{
    struct sample *unplaced = &sampled->shared.unplaced;
    const struct thread_reading *before =
        sampled->last.thread == now->thread ? &sampled->last : NULL;
    uint64_t from_ns = sampled->last.time_ns ? sampled->last.time_ns : work->due_ns;
    uint64_t length_ns = now->time_ns - from_ns, meant_ns = 3 * pause_at(from_ns - work->start_ns);
    float *times = unplaced->record.times;
    uint8_t sleep = sleep_of(now, before);
    sampled->sleep = sleep ? sleep : before ? sampled->sleep : 0;
    uint64_t rest_ns = before ? add_counted(times, now, before, throttled) : length_ns;
    times[sampled->sleep ? sampled->sleep : TIME_UNKNOWN] += (float)rest_ns;
    /* Between two waits for the GIL, the time since the last goes to whoever else has it now. */
    bool is_anothers = gil.thread && gil.thread != now->thread;
    if (gil.holder && (sleep == TIME_GIL || (sampled->sleep == TIME_GIL && is_anothers)))
        sampled->gil_holder = gil.holder;
    sampled->unsure_ns += length_ns - least(length_ns, meant_ns);
    sampled->pthread = work->pthread;
    unplaced->from_ns = unplaced->to_ns ? unplaced->from_ns : from_ns;
    unplaced->record.gil_thread = from_ns - unplaced->from_ns >= GIL_IS_KEPT_NS ? gil.thread : 0;
    unplaced->record.thread = now->thread;
    unplaced->record.is_inside = work->is_inside;
    unplaced->record.is_asleep = sleep && sleep != TIME_GIL;
    unplaced->to_ns = now->time_ns;
}

static void sample(const struct overdue *work, const struct thread_reading *now, struct gil gil,
                   bool throttled)
{
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = own_flight(work->ticket);
    struct sampled *sampled = flight ? samples_of(flight) : NULL;
    if (!sampled)
        return;
    const struct sample *unplaced = &sampled->shared.unplaced;
    /* A stack is taken with the GIL, which a thread that is computing would miss. */
    bool computes =
        sampled->last.thread == now->thread && now->doing == THREAD_RUNNABLE &&
        4 * (now->ran_ns - sampled->last.ran_ns) > 3 * (now->time_ns - sampled->last.time_ns);
    uint64_t pause_ns = pause_at(now->time_ns - work->start_ns);
    sampled->next_ns =
        now->time_ns + (computes && pause_ns < COMPUTING_PAUSE_NS ? COMPUTING_PAUSE_NS : pause_ns);
    if (unplaced->to_ns && unplaced->record.thread != now->thread)
        return;
    if (now->doing != THREAD_GONE)
        add(sampled, work, now, gil, throttled);
    sampled->last = *now;
    if (unplaced->to_ns && !stack_thread_python())
        samples_place(sampled, &(struct ge_prof_private_stacks){0});
}

static void sample_all(const struct overdue *chosen, unsigned count, uint64_t now_ns)
{
    const struct ge_prof_private_python *python = stack_thread_python();
    bool throttled = is_throttled(now_ns, THROTTLE_LASTS_NS / 4);
    struct thread_reading reading = {0};
    struct gil gil = {0};
    bool others_wait = false;
    for (const struct overdue *work = chosen; work < chosen + count; work++) {
        if (work->thread != reading.thread || !reading.time_ns) {
            reading = thread_read(work->thread);
            gil.holder = python ? python->gil_holder(&gil.thread) : 0;
            others_wait |= reading.doing == THREAD_ON_FUTEX &&
                           (!reading.futex || waits_for_gil(&reading, NULL));
        }
        sample(work, &reading, gil, throttled);
    }
    if (python)
        stack_thread_wake(others_wait);
}

/* Now and then, so that a later change in what the kernel counts is known to be recent. */
static void look_around(uint64_t now_ns)
{
    sampler.is_quiet = monitor_is_quiet(&sampler.serial);
    sampler.asks_if_quiet_ns = sampler.is_quiet ? 0 : now_ns + QUIET_NS;
    if (!sampler.is_quiet) {
        own_wait_for_core();
        sampler.counted_ns *= now_ns - sampler.counted_ns < 2 * QUIET_NS;
        is_throttled(now_ns, 0);
    }
}

static void charge(bool is_crowd, uint64_t cost_ns, uint64_t now_ns)
{
    uint64_t *paid_ns = &sampler.paid_until_ns[is_crowd];
    *paid_ns =
        (*paid_ns > now_ns ? *paid_ns : now_ns) + least(cost_ns * TIME_IN_COSTS, LONGEST_PAUSE_NS);
}

/* How long until the debt is within its limit again; or 0. */
static uint64_t overdrawn_ns(bool is_crowd, uint64_t now_ns)
{
    uint64_t paid_ns = sampler.paid_until_ns[is_crowd];
    return paid_ns - least(paid_ns, now_ns + MOST_DEBT_NS);
}

uint64_t sampler_look(void)
{
    uint64_t now_ns = clock_raw_ns(), next_ns = UINT64_MAX;
    const struct ge_prof_private_python *python = stack_thread_python();
    if (python)
        python->end_hurry();
    if (now_ns >= sampler.asks_if_quiet_ns)
        look_around(now_ns);
    unsigned enough = overdrawn_ns(true, now_ns) ? LEAST_CROWD : UINT_MAX;
    unsigned count = overdue_count(now_ns, enough, &next_ns);
    bool is_crowd = count >= LEAST_CROWD;
    uint64_t wait_ns = overdrawn_ns(is_crowd, now_ns);
    if (wait_ns)
        return least(wait_ns, DEBTORS_PAUSE_NS);
    quick_lock_take(&monitor_lock);
    samples_sweep();
    quick_lock_release(&monitor_lock);
    if (next_ns > now_ns)
        return sampler.is_quiet ? next_ns - now_ns : least(next_ns - now_ns, OVERDUE_MARGIN_NS);
    struct overdue chosen[MAX_CHOSEN];
    uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if ((count = overdue_choose(now_ns, count, chosen)))
        sample_all(chosen, count, now_ns);
    /* The last look's stacks are paid for only now, so a debt ends for one look at a time. */
    charge(sampler.was_crowd, stack_thread_take_cost(), now_ns);
    charge(is_crowd, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns, now_ns);
    sampler.was_crowd = is_crowd;
    return LEAST_PAUSE_NS;
}

void sampler_forget(void)
{
    memset(&sampler, 0, sizeof sampler);
}
