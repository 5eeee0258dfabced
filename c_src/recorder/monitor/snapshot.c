#include "recorder/monitor/snapshot.h"

#include "core/base/clocks.h"
#include "recorder/monitor/details.h"
#include "recorder/monitor/errors_writer.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/parts.h"
#include "recorder/monitor/stacks_writer.h"
#include "recorder/monitor/writer.h"

#include <stdlib.h>
#include <string.h>

#define LONG_IN_FLIGHT_NS (250 * NS_PER_MS)
/* In totals that may be a second old, younger work has most likely ended since. */
#define LEAST_HANG_NS (500 * NS_PER_MS)
enum { MAX_EXAMINED = 64, MAX_KEPT = MOST_SLOWEST + KEPT_EACH * FAILURE_KINDS };

/* All of one series, as it stood at one moment. */
struct taken {
    struct series series;
    const char *name, *path;
    uint64_t all[BUCKETS], minute[BUCKETS];
    unsigned count;
    struct taken_kept {
        struct kept kept;
        struct parts parts;
        uint32_t left_out;
    } kept[MAX_KEPT];
};

/* What a snapshot ends, as it takes each series. */
enum ends { ENDS_NOTHING, ENDS_MINUTE, ENDS_ALL };

struct snapshot {
    const struct live *live;
    struct facts facts;
    uint64_t now_ns;
    struct recent recent;
    struct buffer totals, minute, work;
    uint32_t in_flight[SERIES_ROOM];
    bool has_last_launches; /* which no wait will now see */
    struct taken taken;
};

static const char *name_of(const struct snapshot *snapshot, uint16_t number, uint16_t *size)
{
    HOLD_QUICK(&monitor_lock);
    const struct series *series = live_series(snapshot->live, number);
    *size = series ? series->name_size : 0;
    return series ? series_name(series) : "";
}

static void add_part(struct snapshot *snapshot, const struct part *part, const struct work *subject)
{
    const struct work *work = &part->work;
    uint16_t name_size;
    const char *name = name_of(snapshot, work->series, &name_size);
    bool is_stall = work->kind == WORK_EVENT_LOOP;
    PartRecord record = {
        .at_ns = (int64_t)(work->start_ns - subject->start_ns),
        .for_ns = work->end_ns - work->start_ns,
        .busy_ns = part->busy_ns,
        .count = part->count,
        .thread = work->thread,
        .model_id = work->model_id,
        .stack = is_stall ? work->stack : 0,
        .holder = is_stall ? work->holder : 0,
        .amount = is_stall ? 0 : work->amount,
        .series = work->series,
        .name_size = name_size,
        .kind = work->kind,
        .flags = work->flags | parts_whose(work, subject),
        .text_size = (uint8_t)strnlen(work->text, TEXT_SIZE),
    };
    buffer_add(&snapshot->work, &record, sizeof record);
    buffer_add(&snapshot->work, name, name_size);
    buffer_add(&snapshot->work, work->text, record.text_size);
}

/* `parts` is NULL if it was not examined. */
static void add_work(struct snapshot *snapshot, const struct flight *flight, const char *error,
                     const struct parts *parts, uint32_t left_out)
{
    const struct work *work = &flight->work;
    uint64_t end_ns = work->end_ns ? work->end_ns : snapshot->now_ns;
    uint16_t name_size;
    const char *name = name_of(snapshot, work->series, &name_size), *text = work->text;
    char id[TEXT_SIZE];
    if (work->kind == WORK_REQUEST) {
        monitor_request_id(flight, snapshot->facts.pid, id);
        text = id;
    }
    WorkRecord record = {
        .start_ns = work->start_ns + snapshot->facts.to_wall_ns,
        .duration_ns = end_ns > work->start_ns ? end_ns - work->start_ns : 0,
        .rank_ns = flight_rank_ns(flight, end_ns),
        .raw_ns = work->start_ns,
        .thread = work->thread,
        .model_id = work->model_id,
        .left_out = left_out,
        .usual_bucket = flight->usual_bucket,
        .series = work->series,
        .name_size = name_size,
        .kind = work->kind,
        .flags = work->flags | (work->end_ns ? 0 : WORK_IS_OPEN) | (parts ? WORK_IS_EXAMINED : 0) |
                 (work->request ? WORK_IS_OWN : 0),
        .error_size = (uint8_t)strnlen(error, ERROR_SIZE),
        .text_size = (uint8_t)strnlen(text, TEXT_SIZE),
    };
    size_t begun = writer_begin(&snapshot->work, RECORD_WORK, &record, sizeof record);
    buffer_add(&snapshot->work, error, record.error_size);
    buffer_add(&snapshot->work, name, name_size);
    buffer_add(&snapshot->work, text, record.text_size);
    buffer_add(&snapshot->work, flight->trace, work->flags & WORK_HAS_TRACE ? TRACE_SIZE : 0);
    for (unsigned i = 0; parts && i < parts->count; i++)
        add_part(snapshot, &parts->items[i], work);
    details_write(&snapshot->work, snapshot->live, flight);
    errors_write(&snapshot->work, snapshot->live, flight);
    if (parts)
        stacks_write(&snapshot->work, snapshot->live, flight, parts);
    writer_end(&snapshot->work, begun);
}

static bool take_kept(const struct live *live, cell offset, struct taken *taken)
{
    const struct kept *kept = live_cell(live, offset, sizeof *kept);
    if (!kept || !kept->flight.work.end_ns)
        return false;
    struct taken_kept *copy = &taken->kept[taken->count++];
    copy->kept = *kept;
    copy->left_out = copy->parts.count = 0;
    for (const struct part *part = live_cell(live, kept->parts, sizeof *part);
         part && copy->parts.count < MAX_PARTS; part = live_cell(live, part->next, sizeof *part))
        copy->parts.items[copy->parts.count++] = *part;
    return true;
}

/* The last of a kind's first failures tells of the rest, but for those that are among the slowest.
 */
static void take_failures(const struct live *live, const struct failures *kind, unsigned slowest,
                          struct taken *taken)
{
    for (unsigned i = 0; i < KEPT_EACH; i++)
        if (!take_kept(live, kind->first[i], taken) || kind->count <= i + 1)
            return;
    struct taken_kept *last = &taken->kept[taken->count - 1];
    last->left_out = kind->count - KEPT_EACH;
    last->kept.flight.work.flags |= kind->is_mixed ? WORK_LEFT_OUT_IS_MIXED : 0;
    for (unsigned i = 0; i < slowest && last->left_out; i++)
        last->left_out -=
            taken->kept[i].kept.flight.work.flags & (WORK_FAILED | WORK_HAS_ERRORS) &&
            notable_is_like(&taken->kept[i].kept, &last->kept.flight, last->kept.error);
}

static bool take_series(const struct live *live, unsigned number, enum ends ends,
                        struct taken *taken)
{
    memset(taken->all, 0, sizeof taken->all);
    memset(taken->minute, 0, sizeof taken->minute);
    HOLD_QUICK(&monitor_lock);
    struct series *series = number < live->series_count ? live_series(live, number) : NULL;
    if (!series)
        return false;
    taken->series = *series;
    taken->name = series_name(series);
    taken->path = taken->name + series->name_size + 1;
    for (unsigned i = 0; i < HISTOGRAM_OCTAVES; i++) {
        const struct octave *octave = live_cell(live, series->octaves[i], sizeof *octave);
        for (unsigned step = 0, at = i * HISTOGRAM_PER_OCTAVE;
             octave && step < HISTOGRAM_PER_OCTAVE; step++, at++) {
            taken->all[at] = octave->counts[step];
            taken->minute[at] = (uint32_t)octave->counts[step] - octave->before_minute[step];
        }
    }
    taken->count = 0;
    for (unsigned i = 0; i < MOST_SLOWEST; i++)
        take_kept(live, series->slowest[i], taken);
    for (unsigned kind = 0, slowest = taken->count; kind < FAILURE_KINDS; kind++)
        take_failures(live, &series->failures[kind], slowest, taken);
    if (ends) {
        series_restart(series, ends == ENDS_ALL);
        notable_forget_minute(series);
    }
    return true;
}

static void add_counts(struct snapshot *snapshot, uint16_t number, bool of_minute)
{
    const struct taken *taken = &snapshot->taken;
    const struct counts *counts = of_minute ? &taken->series.minute : &taken->series.all;
    CountsRecord record = {
        .count = counts->count,
        .failed = counts->failed,
        .total_ns = counts->total_ns,
        .max_ns = counts->max_ns,
        .first_ns = taken->series.first_ns,
        .in_flight = snapshot->in_flight[number],
        .digest = taken->series.digest,
        .series = number,
        .name_size = taken->series.name_size,
        .path_size = of_minute ? 0 : taken->series.path_size,
        .kind = taken->series.kind,
        .timed = taken->series.timed,
    };
    if (record.kind != SERIES_OF_LOADS && (!of_minute || record.count || record.in_flight))
        writer_add_counts(of_minute ? &snapshot->minute : &snapshot->totals, record, taken->name,
                          taken->path, of_minute ? taken->minute : taken->all);
}

/* The next flight from *slot on. */
static bool take_flight(const struct live *live, unsigned *slot, struct flight *copy)
{
    HOLD_QUICK(&monitor_lock);
    while (*slot < live->flight_count) {
        const struct flight *flight = live_flight(live, (*slot)++);
        if (flight) {
            *copy = *flight;
            return true;
        }
    }
    return false;
}

static bool is_unawaited(const struct work *work)
{
    return (work->flags & (WORK_IS_LAUNCH | WORK_IS_AWAITED | WORK_TIMED_OUT)) == WORK_IS_LAUNCH;
}

static void count_last_launches(struct snapshot *snapshot, uint16_t number)
{
    struct taken *taken = &snapshot->taken;
    struct flight flight;
    for (unsigned slot = 0; take_flight(snapshot->live, &slot, &flight);) {
        uint64_t ns = flight.work.amount;
        if (flight.work.series != number || !is_unawaited(&flight.work))
            continue;
        series_count_in(&taken->series.all, 1, false, ns, ns);
        series_count_in(&taken->series.minute, 1, false, ns, ns);
        taken->all[series_bucket(ns)]++;
        taken->minute[series_bucket(ns)]++;
        taken->series.timed |= TIMED_BY_LAUNCH;
    }
}

static void add_memory(struct buffer *out, MemoryRecord record)
{
    writer_end(out, writer_begin(out, RECORD_MEMORY, &record, sizeof record));
}

static void add_all_series(struct snapshot *snapshot, enum ends ends)
{
    struct taken *taken = &snapshot->taken;
    for (uint16_t number = 0; take_series(snapshot->live, number, ends, taken); number++) {
        if (snapshot->has_last_launches && taken->series.kind == SERIES_OF_MODEL)
            count_last_launches(snapshot, number);
        if (ends != ENDS_MINUTE)
            add_counts(snapshot, number, false);
        if (ends != ENDS_MINUTE && taken->series.left_by)
            add_memory(&snapshot->totals, (MemoryRecord){.bytes = taken->series.left_bytes,
                                                         .requests = taken->series.left_by,
                                                         .series = number});
        add_counts(snapshot, number, true);
        for (struct taken_kept *one = taken->kept; one < taken->kept + taken->count; one++) {
            if (!one->kept.has_parts)
                parts_gather(&one->parts, &snapshot->recent, &one->kept.flight.work, 0);
            add_work(snapshot, &one->kept.flight, one->kept.error, &one->parts, one->left_out);
        }
    }
}

static bool is_at_work(struct recent *recent, const struct work *request)
{
    recent_cover(recent, request->start_ns, 0);
    for (size_t i = 0; i < recent->open_count; i++)
        if (recent->items[i].request == request->request)
            return true;
    return false;
}

/* At the process's end, a request that was at work is examined however many were waiting. */
static void add_flights(struct snapshot *snapshot, bool is_final)
{
    unsigned examined = 0, at_work = 0;
    struct flight flight;
    for (unsigned slot = 0; take_flight(snapshot->live, &slot, &flight);) {
        const struct work *work = &flight.work;
        uint64_t age_ns = snapshot->now_ns > work->start_ns ? snapshot->now_ns - work->start_ns : 0;
        if (is_unawaited(work))
            snapshot->has_last_launches = is_final;
        else if (work->series < SERIES_ROOM && (is_final || age_ns >= LEAST_HANG_NS))
            snapshot->in_flight[work->series]++;
        bool examines =
            (work->kind == WORK_REQUEST || flight.samples) &&
            (is_final || age_ns > LONG_IN_FLIGHT_NS) &&
            (examined++ < MAX_EXAMINED || (is_final && at_work < MAX_EXAMINED &&
                                           is_at_work(&snapshot->recent, work) && ++at_work));
        struct parts *parts = examines ? &snapshot->taken.kept->parts : NULL;
        if (parts)
            parts_gather(parts, &snapshot->recent, work, snapshot->now_ns);
        bool has_no_wait = is_final && !work->request &&
                           (work->flags & (WORK_TIMED_OUT | WORK_IS_AWAITED)) == WORK_TIMED_OUT;
        if (work->kind != WORK_RANGE && (!(work->flags & WORK_IS_LAUNCH) || has_no_wait))
            add_work(snapshot, &flight, "", parts, 0);
    }
}

/* Just after the last sign of life. */
static uint64_t time_of_death(const struct live *live)
{
    uint64_t latest = live->last_ns > live->facts.alive_ns ? live->last_ns : live->facts.alive_ns;
    struct flight flight;
    for (unsigned slot = 0; take_flight(live, &slot, &flight);)
        latest = flight.work.start_ns > latest ? flight.work.start_ns : latest;
    for (unsigned ring = 0; ring < RINGS; ring++) {
        uint64_t end_ns = live->rings[ring][(live->ended[ring] - 1) % RING_SPANS].end_ns;
        latest = end_ns > latest ? end_ns : latest;
    }
    return latest + NS_PER_US;
}

static struct snapshot *begin(const struct live *live, struct buffer *out)
{
    struct snapshot *snapshot = malloc(sizeof *snapshot);
    out->failed |= !snapshot;
    if (!snapshot)
        return NULL;
    memset(snapshot, 0, offsetof(struct snapshot, taken));
    snapshot->live = snapshot->recent.live = live;
    HOLD_QUICK(&monitor_lock);
    snapshot->facts = live->facts;
    return snapshot;
}

static void move(struct buffer *out, struct buffer *records)
{
    buffer_add(out, buffer_text(records), records->size);
    out->failed |= records->failed;
    buffer_free(records);
}

static void finish(struct snapshot *snapshot, MinuteRecord minute, bool even_if_idle,
                   struct buffer *out)
{
    move(out, &snapshot->totals);
    if (snapshot->minute.size || even_if_idle) {
        minute.first_ns =
            (minute.first_ns ? minute.first_ns : snapshot->now_ns) + snapshot->facts.to_wall_ns;
        minute.last_ns =
            (minute.last_ns ? minute.last_ns : snapshot->now_ns) + snapshot->facts.to_wall_ns;
        size_t begun = writer_begin(out, RECORD_MINUTE, &minute, sizeof minute);
        move(out, &snapshot->minute);
        writer_end(out, begun);
    }
    move(out, &snapshot->work);
    free(snapshot->recent.items);
    free(snapshot);
}

static MinuteRecord minute_of(const struct live *live)
{
    return (MinuteRecord){.first_ns = live->first_ns,
                          .last_ns = live->first_ns ? live->last_ns : 0,
                          .number = live->minute,
                          .resident_bytes = live->facts.resident_bytes,
                          .device_bytes = live_device_bytes(live)};
}

static void add_devices(struct snapshot *snapshot)
{
    uint64_t held[DEVICE_ROOM];
    quick_lock_take(&monitor_lock);
    memcpy(held, snapshot->live->device_bytes, sizeof held);
    quick_lock_release(&monitor_lock);
    for (unsigned device = 0; device < DEVICE_ROOM; device++)
        if (held[device])
            add_memory(&snapshot->totals, (MemoryRecord){.bytes = held[device] - 1,
                                                         .series = NO_SERIES,
                                                         .device = (uint16_t)device});
}

static void totals(const struct live *live, uint64_t now_ns, uint32_t flags, enum ends ends,
                   struct buffer *out)
{
    struct snapshot *snapshot = begin(live, out);
    if (!snapshot)
        return;
    const struct facts *facts = &snapshot->facts;
    snapshot->now_ns = now_ns ? now_ns : time_of_death(live);
    StateRecord state = {
        .flags = facts->flags | flags,
        .time_ns = snapshot->now_ns + facts->to_wall_ns,
        .written_ns = facts->written_ns,
        .resident_bytes = facts->resident_bytes,
        .failed_loads = facts->failed_loads,
        .dropped = facts->dropped,
    };
    size_t begun = writer_begin(out, RECORD_STATE, &state, sizeof state);
    buffer_add(out, facts->host, strnlen(facts->host, sizeof facts->host));
    writer_end(out, begun);
    if (!ends)
        add_flights(snapshot, !now_ns || facts->flags & STATE_IS_CLOSED);
    add_devices(snapshot);
    add_all_series(snapshot, ends);
    quick_lock_take(&monitor_lock);
    MinuteRecord minute = minute_of(live);
    quick_lock_release(&monitor_lock);
    minute.last_ns = now_ns ? minute.last_ns : 0; /* what died with it ended then */
    finish(snapshot, minute, false, out);
}

void snapshot_totals(const struct live *live, uint64_t now_ns, uint32_t flags, struct buffer *out)
{
    totals(live, now_ns, flags, ENDS_NOTHING, out);
}

void snapshot_end_all(struct buffer *out)
{
    totals(own, clock_raw_ns(), 0, ENDS_ALL, out);
}

void snapshot_end_minute(bool even_if_idle, struct buffer *out)
{
    struct snapshot *snapshot = begin(own, out);
    if (!snapshot)
        return;
    snapshot->now_ns = clock_raw_ns();
    quick_lock_take(&monitor_lock);
    MinuteRecord minute = minute_of(own);
    own->first_ns = 0;
    quick_lock_release(&monitor_lock);
    add_all_series(snapshot, ENDS_MINUTE);
    quick_lock_take(&monitor_lock);
    own->minute++; /* only now, or a reader would count what the log also has */
    quick_lock_release(&monitor_lock);
    finish(snapshot, minute, even_if_idle, out);
}
