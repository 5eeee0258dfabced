#include "recorder/monitor/notable.h"

#include "core/base/clocks.h"
#include "recorder/monitor/ids.h"
#include "recorder/monitor/samples.h"
#include "recorder/monitor/series.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ALL_PARTS = 8192, FEW_PARTS = 2, PLACES = MOST_SLOWEST + KEPT_EACH * FAILURE_KINDS };

wakeup notable_queued;

/* Under the monitor's lock. */
static struct {
    bool is_queued;
    cell spare_parts;
    unsigned part_count; /* past MAX_ALL_PARTS, each has only FEW_PARTS */
} notable;

static uint64_t rank_of(cell offset)
{
    const struct flight *flight = offset ? &((struct kept *)own_cell(offset))->flight : NULL;
    return flight && flight->work.end_ns ? flight_rank_ns(flight, flight->work.end_ns) : 0;
}

static cell *fastest(struct series *series, unsigned room)
{
    cell *place = series->slowest;
    for (cell *other = place + 1; other < series->slowest + room; other++)
        if (rank_of(*other) < rank_of(*place))
            place = other;
    return place;
}

/* More is kept of what another process's requests may need, since which of those are is not known.
 */
static cell *place_among_slowest(struct series *series, const struct flight *flight)
{
    uint64_t rank_ns = flight_rank_ns(flight, flight->work.end_ns);
    bool is_needed = flight->work.flags & WORK_IS_JOINED && rank_ns > series_overdue_ns(series);
    cell *place = fastest(series, is_needed ? MOST_SLOWEST : KEPT_EACH);
    return rank_ns > rank_of(*place) ? place : NULL;
}

static uint32_t keep_ids(const struct work *work)
{
    uint32_t hashes[MAX_BATCH], count = ids_of_batch(own, work, hashes);
    return samples_intern((struct ge_prof_private_text){(char *)hashes, count * sizeof *hashes});
}

static unsigned first_error(const struct flight *flight)
{
    return flight->work.flags & WORK_HAS_ERRORS ? flight->errors[0].series : NO_SERIES;
}

bool notable_is_like(const struct kept *kept, const struct flight *flight, const char *error)
{
    return strncmp(kept->error, error, ERROR_SIZE) == 0 &&
           first_error(&kept->flight) == first_error(flight);
}

static bool is_another_kind(const struct failures *kind, const struct flight *flight,
                            const char *error)
{
    return kind->count && kind->first[0] &&
           !notable_is_like(own_cell(kind->first[0]), flight, error);
}

/* Counts it among its kind, and returns its place if it is one of the first. */
static cell *place_of_failure(struct series *series, const struct flight *flight, const char *error)
{
    struct failures *kind = series->failures, *last = kind + FAILURE_KINDS - 1;
    while (kind < last && is_another_kind(kind, flight, error))
        kind++;
    kind->is_mixed |= kind == last && is_another_kind(kind, flight, error);
    return ++kind->count <= KEPT_EACH ? &kind->first[kind->count - 1] : NULL;
}

bool notable_offer(struct series *series, const struct flight *flight, const char *failure)
{
    /* What follows a colon is an exception's message, which may quote a user's data. */
    char error[ERROR_SIZE] = "";
    for (int i = 0; failure && i < ERROR_SIZE - 1 && failure[i] && failure[i] != ':'; i++)
        error[i] = failure[i];
    bool is_faulty = failure || flight->work.flags & WORK_HAS_ERRORS;
    bool is_sample =
        !is_faulty && series->samples_wanted && flight->work.start_ns > own->captured_ns;
    series->samples_wanted -= is_sample;
    cell *place = is_faulty || is_sample ? place_of_failure(series, flight, error) : NULL;
    place = place ? place : place_among_slowest(series, flight);
    if (!place || (!*place && !(*place = live_add(sizeof(struct kept)))))
        return false;
    struct kept *kept = own_cell(*place);
    kept->has_parts = false;
    samples_keep(&kept->flight, false);
    kept->flight = *flight;
    kept->flight.ids = keep_ids(&flight->work);
    samples_keep(&kept->flight, true);
    memcpy(kept->error, error, sizeof error);
    series->to_beat_ns = rank_of(*fastest(series, KEPT_EACH));
    bool was_queued = notable.is_queued;
    series->has_queued = notable.is_queued = true;
    return !was_queued;
}

static struct kept *kept_at(const struct series *series, unsigned place)
{
    unsigned later = place - MOST_SLOWEST;
    cell found = place < MOST_SLOWEST
                     ? series->slowest[place]
                     : series->failures[later / KEPT_EACH].first[later % KEPT_EACH];
    return found ? own_cell(found) : NULL;
}

static void drop_parts(struct kept *kept)
{
    for (cell first; (first = kept->parts); notable.part_count--) {
        struct part *part = own_cell(first);
        kept->parts = part->next;
        part->next = notable.spare_parts;
        notable.spare_parts = first;
    }
}

static void store_parts(struct kept *kept, const struct parts *parts)
{
    drop_parts(kept);
    unsigned most = notable.part_count < MAX_ALL_PARTS ? MAX_PARTS : FEW_PARTS;
    for (unsigned left = parts->count < most ? parts->count : most; left--; notable.part_count++) {
        cell place = notable.spare_parts ? notable.spare_parts : live_add(sizeof(struct part));
        if (!place)
            break;
        struct part *part = own_cell(place);
        notable.spare_parts = part->next;
        *part = parts->items[left];
        part->next = kept->parts;
        kept->parts = place;
    }
    live_revise();
    kept->has_parts = true;
}

static void gather_one(const struct series *series, unsigned place, struct recent *recent,
                       notable_listener *listener)
{
    quick_lock_take(&monitor_lock);
    struct kept *kept = kept_at(series, place);
    struct work subject = kept && !kept->has_parts ? kept->flight.work : (struct work){0};
    quick_lock_release(&monitor_lock);
    if (!subject.end_ns)
        return;
    struct parts parts;
    parts_gather(&parts, recent, &subject, 0);
    listener(&subject, &parts);
    HOLD_QUICK(&monitor_lock);
    if (kept->flight.work.end_ns == subject.end_ns) /* or a slower one has taken its place */
        store_parts(kept, &parts);
}

/* From *number on, the next series that has work queued; or NULL. */
static struct series *take_queued(unsigned *number)
{
    HOLD_QUICK(&monitor_lock);
    if (!*number && !notable.is_queued)
        return NULL;
    notable.is_queued &= *number > 0;
    for (struct series *series; (series = series_at((*number)++));)
        if (series->has_queued) {
            series->has_queued = false;
            return series;
        }
    return NULL;
}

bool notable_gather(notable_listener *listener)
{
    struct recent recent = {.live = own};
    unsigned number = 0;
    for (const struct series *series; (series = take_queued(&number));)
        for (unsigned place = 0; place < PLACES; place++)
            gather_one(series, place, &recent, listener);
    free(recent.items);
    return number > 0;
}

void notable_want_samples(void)
{
    HOLD_QUICK(&monitor_lock);
    for (unsigned number = 0; own && number < own->series_count; number++)
        series_at(number)->samples_wanted = KEPT_EACH;
    if (own)
        own->captured_ns = clock_raw_ns();
}

void notable_forget_minute(struct series *series)
{
    for (unsigned place = 0; place < PLACES; place++) {
        struct kept *kept = kept_at(series, place);
        if (kept) {
            kept->flight.work.end_ns = 0;
            samples_keep(&kept->flight, false);
            drop_parts(kept);
        }
    }
    for (unsigned kind = 0; kind < FAILURE_KINDS; kind++)
        series->failures[kind].count = series->failures[kind].is_mixed = 0;
    series->to_beat_ns = series->samples_wanted = 0;
}

void notable_forget(void)
{
    memset(&notable, 0, sizeof notable);
}
