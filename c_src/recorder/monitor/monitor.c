#include "recorder/monitor/monitor.h"

#include "core/base/clocks.h"
#include "core/gate.h"
#include "core/status.h"

#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum { MODEL_CACHE_SIZE = 1024 };

struct quick_lock monitor_lock;
struct monitor monitor;
FAST_THREAD_LOCAL uint32_t monitor_request;

static _Atomic uint64_t model_cache[MODEL_CACHE_SIZE]; /* an id, and its series plus 1 */

static void set_text(struct work *work, const char *text, size_t size)
{
    if (size >= WORK_TEXT_SIZE)
        for (size = WORK_TEXT_SIZE - 1; size && (text[size] & 0xC0) == 0x80;)
            size--;
    if (size)
        memcpy(work->text, text, size);
    work->text[size] = '\0';
}

/* A task that a request has started may outlive it, as a batcher does. Its work is then shared. */
static uint32_t if_in_flight(uint32_t request)
{
    return request && activity_find(request) ? request : 0;
}

static ALWAYS_INLINE uint32_t begin(const struct beginning *beginning)
{
    uint32_t thread = gate_this_thread()->tid;
    uint64_t now = clock_raw_ns();
    bool dropped = false, is_request = beginning->kind == WORK_REQUEST;
    quick_lock_take(&monitor_lock);
    struct flight *flight = activity_open(&dropped);
    struct work *work = &flight->work;
    uint32_t ticket = flight->ticket;
    work->start_ns = now - beginning->ago_ns;
    work->end_ns = 0;
    work->request = is_request ? ticket : if_in_flight(monitor_request);
    work->thread = thread;
    work->series = beginning->series;
    work->kind = (uint8_t)beginning->kind;
    work->flags = beginning->flags;
    set_text(work, beginning->text, beginning->size);
    flight->number = monitor.requests += is_request;
    flight->range = beginning->range;
    quick_lock_release(&monitor_lock);
    if (dropped) {
        KEEP_ERRNO;
        status_count_dropped(1);
        status_warn("more than %d requests, executions and ranges are in flight, so the monitor "
                    "drops some; end each that you begin",
                    MAX_FLIGHTS);
    }
    return ticket;
}

uint32_t monitor_begin(const struct beginning *beginning)
{
    return begin(beginning);
}

static void count_in(struct counts *counts, uint64_t duration_ns, uint64_t each_ns,
                     struct ending ending)
{
    counts->count += ending.count;
    if (ending.failure) {
        counts->failed += ending.count;
        return;
    }
    counts->total_ns += duration_ns;
    if (each_ns > counts->max_ns)
        counts->max_ns = each_ns;
}

static uint64_t duration_of(const struct kept *kept)
{
    return kept ? kept->work.end_ns - kept->work.start_ns : 0;
}

static struct kept **fastest(struct series *series)
{
    struct kept **place = series->slowest;
    for (struct kept **other = place + 1; other < series->slowest + KEPT_EACH; other++)
        if (duration_of(*other) < duration_of(*place))
            place = other;
    return place;
}

static ALWAYS_INLINE void keep(struct series *series, const struct flight *flight,
                               const char *failure)
{
    bool is_early_failure = failure && series->minute.failed <= KEPT_EACH;
    if (!is_early_failure && flight->work.end_ns - flight->work.start_ns <= series->to_beat_ns)
        return;
    struct kept **place =
        is_early_failure ? &series->failures[series->minute.failed - 1] : fastest(series);
    kept_free(*place);
    *place = kept_new(flight, flight->work.end_ns, failure, true);
    series->to_beat_ns = duration_of(*fastest(series));
}

static ALWAYS_INLINE void count(const struct flight *flight, struct ending ending)
{
    const struct work *work = &flight->work;
    struct series *series = monitor.table.items[work->series];
    uint64_t duration_ns = work->end_ns - work->start_ns;
    uint64_t each_ns = ending.count == 1 ? duration_ns : duration_ns / ending.count;
    count_in(&series->all, duration_ns, each_ns, ending);
    count_in(&series->minute, duration_ns, each_ns, ending);
    if (!ending.failure)
        histogram_add(&series->histogram, histogram_bucket(each_ns), ending.count);
    monitor.last_ns = work->end_ns;
    if (!monitor.first_ns || work->start_ns < monitor.first_ns)
        monitor.first_ns = work->start_ns;
    if (work->kind == WORK_REQUEST || !monitor.requests)
        keep(series, flight, ending.failure);
}

static ALWAYS_INLINE struct ended end(uint32_t ticket, struct ending ending)
{
    if (!ticket)
        return (struct ended){0};
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = activity_find(ticket);
    if (!flight)
        return (struct ended){0};
    struct work *work = &flight->work;
    work->end_ns = clock_raw_ns(); /* under the lock, so that the rings are in order */
    work->flags |= ending.flags | (ending.failure ? WORK_FAILED : 0);
    if (ending.series != NO_SERIES)
        work->series = ending.series;
    bool has_series = work->series != NO_SERIES;
    if (has_series && ending.count)
        count(flight, ending);
    /* With no requests to explain, one execution says nothing of another. */
    if (work->kind != WORK_REQUEST && ending.count &&
        (monitor.requests || work->kind != WORK_EXECUTION))
        activity_remember(work);
    activity_close(flight);
    return (struct ended){work->end_ns - work->start_ns, work->flags,
                          has_series ? monitor.table.items[work->series]->key.name : NULL,
                          flight->range};
}

struct ended monitor_end(uint32_t ticket, struct ending ending)
{
    return end(ticket, ending);
}

void monitor_note(enum work_kind kind, const char *text, uint32_t request, uint64_t duration_ns)
{
    struct work work = {.thread = gate_this_thread()->tid, .series = NO_SERIES, .kind = kind};
    set_text(&work, text, strlen(text));
    HOLD_QUICK(&monitor_lock);
    work.end_ns = clock_raw_ns();
    work.start_ns = work.end_ns - duration_ns;
    const struct flight *owner = activity_find(request);
    work.request = owner ? request : 0;
    if (owner && kind == WORK_EVENT_LOOP)
        kept_name_request(&owner->work, owner->number, work.text);
    activity_remember(&work);
}

bool monitor_name_request(uint32_t ticket, uint16_t series, const char *id)
{
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = activity_find(ticket);
    if (flight)
        flight->work.series = series;
    if (flight && id)
        set_text(&flight->work, id, strlen(id));
    return flight;
}

uint16_t monitor_series(const struct series_key *key)
{
    HOLD_QUICK(&monitor_lock);
    return series_find(&monitor.table, key);
}

/* The runtime's ids and ours count up from different high bits. */
static _Atomic uint64_t *cached(uint32_t model_id)
{
    return &model_cache[(model_id + (model_id >> 22)) % MODEL_CACHE_SIZE];
}

uint16_t monitor_series_of_model(uint32_t model_id)
{
    uint64_t entry = atomic_load_explicit(cached(model_id), memory_order_relaxed);
    return entry >> 32 == model_id ? (uint16_t)(entry - 1) : NO_SERIES;
}

uint32_t monitor_begin_usual(uint32_t model_id)
{
    uint16_t series = monitor_series_of_model(model_id);
    return series == NO_SERIES ? 0 : begin(&(struct beginning){WORK_EXECUTION, .series = series});
}

uint64_t monitor_end_usual(uint32_t ticket)
{
    struct ended ended = end(ticket, (struct ending){NO_SERIES, .count = 1});
    return ended.flags == WORK_IS_FIRST ? ended.duration_ns : 0;
}

void monitor_set_model(uint32_t model_id, uint16_t series)
{
    *cached(model_id) = (uint64_t)model_id << 32 | (uint16_t)(series + 1);
}

void monitor_end_minute(struct series *series)
{
    for (int i = 0; i < KEPT_EACH; i++) {
        kept_free(series->slowest[i]);
        kept_free(series->failures[i]);
        series->slowest[i] = series->failures[i] = NULL;
    }
    series->minute = (struct counts){0};
    series->to_beat_ns = 0;
    histogram_mark(&series->histogram);
}

void monitor_clear(bool flights)
{
    HOLD_QUICK(&monitor_lock);
    for (unsigned i = 0; i < monitor.table.count; i++) {
        struct series *series = monitor.table.items[i];
        histogram_clear(&series->histogram);
        monitor_end_minute(series);
        series->all = (struct counts){0};
    }
    monitor.first_ns = monitor.last_ns = 0;
    if (flights) {
        activity_clear();
        monitor.requests = 0;
    }
}
