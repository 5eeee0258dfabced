#include "recorder/keeper/history.h"

#include "core/base/clocks.h"
#include "core/capture.h"
#include "core/control.h"
#include "core/log.h"
#include "core/session.h"
#include "core/status.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/series.h"
#include "recorder/options.h"

#include <string.h>

#define LONGEST_NS (3600 * NS_PER_S) /* of one folder, since only a closed one is pruned */
#define FIRST_RETRY_NS NS_PER_S
#define LONGEST_RETRY_NS (60 * NS_PER_S)
#define MARGIN_NS NS_PER_MS
#define MOST_BEFORE_NS (50 * NS_PER_MS)
#define LONG_WAIT_NS (500 * NS_PER_MS)
enum { RUNS_BEFORE = 3, FOLDERS_IN_LIMIT = 4, MAX_IN_FLIGHT = 8, FLUSH = 1, KERNELS = 1 };

static struct {
    const struct library *_Atomic direct; /* NULL unless it is running */
    atomic_bool is_held, wants_flush;
    bool has_warned;
    uint64_t began_ns, next_try_ns, retry_ns;
} history;

static enum window_rank rank_of(const struct series *series, uint64_t ns)
{
    uint64_t usual_ns = series_usual_ns(series);
    if (ns > series_overdue_ns(series))
        return WINDOW_OVERDUE;
    return usual_ns && ns > usual_ns * 5 / 4 ? WINDOW_SLOW : WINDOW_ORDINARY;
}

static bool is_a_wait(const struct work *work)
{
    return work->kind == WORK_DEVICE && !work->amount && work->end_ns != work->start_ns;
}

/* A wait has no usual time, so it goes by its request's. */
static void keep(const struct work *work, uint64_t each_ns, const struct work *subject)
{
    const struct library *direct = history.direct;
    if (!direct || (work->kind != WORK_EXECUTION && !is_a_wait(work)))
        return;
    const struct work *judged = work->kind == WORK_EXECUTION ? work : subject;
    quick_lock_take(&monitor_lock);
    const struct series *series = series_at(judged->series);
    uint64_t before_ns = RUNS_BEFORE * series_usual_ns(series);
    enum window_rank rank = work->flags & WORK_FAILED ? WINDOW_OVERDUE : rank_of(series, each_ns);
    quick_lock_release(&monitor_lock);
    uint64_t since_ns = work->start_ns - MARGIN_NS;
    if (rank == WINDOW_OVERDUE)
        direct->extension->keep(since_ns -
                                    (before_ns < MOST_BEFORE_NS ? before_ns : MOST_BEFORE_NS),
                                since_ns, WINDOW_ORDINARY);
    direct->extension->keep(since_ns, work->end_ns + MARGIN_NS, rank);
    history.wants_flush |= rank > WINDOW_ORDINARY;
}

void history_note(const struct work *subject, const struct parts *parts)
{
    keep(subject, subject->end_ns - subject->start_ns, subject);
    for (const struct part *part = parts->items; part < parts->items + parts->count; part++)
        if (parts_whose(&part->work, subject) != WORK_IS_OTHERS)
            keep(&part->work, part->busy_ns / part->count, subject);
}

/* What is stuck must be kept before the ring has moved on. */
static void keep_overdue(void)
{
    struct work found[MAX_IN_FLIGHT];
    unsigned count = 0;
    quick_lock_take(&monitor_lock);
    uint64_t now_ns = clock_raw_ns();
    for (unsigned slot = 0; own && slot < own->flight_count && count < MAX_IN_FLIGHT; slot++) {
        const struct flight *flight = live_flight(own, slot);
        const struct work *work = flight ? &flight->work : NULL;
        if (!work || (work->flags & (WORK_IS_LAUNCH | WORK_IS_AWAITED)) == WORK_IS_LAUNCH)
            continue;
        uint64_t age_ns = now_ns - work->start_ns;
        if (work->kind == WORK_EXECUTION ? age_ns > series_overdue_ns(series_at(work->series))
                                         : is_a_wait(work) && age_ns > LONG_WAIT_NS)
            found[count++] = *work;
    }
    quick_lock_release(&monitor_lock);
    for (struct work *work = found; work < found + count; work++) {
        work->end_ns = now_ns;
        keep(work, now_ns - work->start_ns, work);
    }
}

static void flush(const struct library *direct)
{
    struct device open[MSPROF_MAX_DEVICES];
    for (unsigned i = 0, count = devices_list(open); i < count; i++)
        direct->extension->steer(FLUSH, open[i].driver_id, KERNELS);
}

/* Returns NULL, or why it failed. */
static const char *open_history(const struct config *config, const struct library **direct)
{
    struct library_choice choice;
    if (config->attach || capture_launcher_reason())
        return "ge_prof is only listening to another party's captures";
    ge_prof_result result = library_choose("direct", &choice);
    buffer_free(&choice.caveat);
    if (result)
        return ge_prof_error_message();
    const struct collector_extension *extension = (*direct = choice.library)->extension;
    if (!extension || !extension->keep)
        return "CANN was initialised before this process was forked";
    status_follow(extension);
    struct buffer text = {0};
    buffer_add_text(
        &text,
        "{\"switch\":\"on\",\"task_time\":\"l0\",\"ascendcl\":\"off\",\"runtime_api\":\"off\"");
    buffer_add_member(&text, HISTORY_KEY, "on");
    buffer_add_member(&text, "output", config->profiler->output);
    buffer_add_text(&text, "}");
    int32_t code = (*direct)->init(MSPROF_INIT_ACL_JSON, text.data, (uint32_t)text.size);
    buffer_free(&text);
    return code ? extension->error() : NULL;
}

static void start(void)
{
    struct control_view view = control_view();
    if (history.is_held || view.recording || view.owner != OWNER_NONE || session_wanted_by())
        return;
    const struct library *direct = NULL;
    const char *failure = open_history(session_config(), &direct);
    history.began_ns = clock_raw_ns();
    history.retry_ns = !failure || !history.retry_ns             ? FIRST_RETRY_NS
                       : 2 * history.retry_ns < LONGEST_RETRY_NS ? 2 * history.retry_ns
                                                                 : LONGEST_RETRY_NS;
    history.next_try_ns = failure ? history.began_ns + history.retry_ns : 0;
    if (failure && !history.has_warned)
        status_warn("this worker has no device history for now, and goes on with the monitor: %s",
                    failure);
    history.has_warned |= failure != NULL;
    if (failure || !direct)
        return;
    history.direct = direct;
    struct buffer members = {0};
    buffer_add_member(&members, "folder", direct->get_path());
    loads_journal_other("history", clock_now(), &members);
}

void history_stop(void)
{
    const struct library *direct = atomic_exchange(&history.direct, NULL);
    if (direct && direct->extension->keep(0, 0, WINDOW_NONE) >= 0 &&
        direct->finalize() != MSPROF_OK)
        status_warn("the device's history did not stop cleanly: %s", direct->extension->error());
}

static bool is_over(const struct library *direct)
{
    uint64_t limit = session_config()->options->folder_limit;
    int64_t stored = direct->extension->keep(0, 0, WINDOW_NONE);
    return stored < 0 || (limit && (uint64_t)stored > limit / FOLDERS_IN_LIMIT) ||
           clock_raw_ns() - history.began_ns > LONGEST_NS;
}

void history_tend(bool (*take_session)(void))
{
    const struct options *options = session_config()->options;
    const struct library *direct = history.direct;
    struct device open[MSPROF_MAX_DEVICES];
    if (!options->device_history || !options->monitor)
        return;
    if (direct)
        keep_overdue();
    bool is_due = direct ? history.wants_flush || is_over(direct)
                         : clock_raw_ns() >= history.next_try_ns && devices_list(open);
    if (!is_due || !take_session())
        return;
    if (history.direct && atomic_exchange(&history.wants_flush, false))
        flush(history.direct);
    if (history.direct && is_over(history.direct))
        history_stop();
    if (!history.direct)
        start();
    lock_release(&session_lock);
}

void history_hold(bool for_programs_profiler)
{
    history.is_held = for_programs_profiler;
    if (for_programs_profiler)
        history_stop();
}

bool history_is_held(void)
{
    return history.is_held;
}

void history_forget(void)
{
    history.direct = NULL;
    history.has_warned = false;
    history.next_try_ns = history.retry_ns = 0;
}
