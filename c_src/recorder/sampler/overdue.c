#include "recorder/sampler/overdue.h"

#include "core/base/clocks.h"
#include "recorder/monitor/samples.h"
#include "recorder/monitor/series.h"

#include <stdlib.h>

#define BEAT_NS (20 * NS_PER_MS) /* of an event loop's pulse */
enum { FLIGHTS_IN_TURN = 256, FAVOURED_EACH = KEPT_EACH + 1 };

struct found {
    struct overdue *items; /* all that are overdue, whether or not their next sample is due */
    unsigned count, room;  /* with no items, they are only counted */
};

static uint64_t allowed_ns(const struct flight *flight)
{
    if (flight->work.kind == WORK_EVENT_LOOP)
        return BEAT_NS + OVERDUE_MARGIN_NS;
    return series_overdue_ns(series_at(flight->work.series));
}

/* A stream is overdue only while its next chunk is. */
static uint64_t due_time(const struct flight *flight, const struct sampled *sampled)
{
    const StreamRecord *stream = &flight->stream;
    uint64_t due_ns = sampled ? sampled->next_ns : flight->work.start_ns + allowed_ns(flight);
    if (!stream->first_ns)
        return due_ns;
    uint64_t late_ns =
        flight->work.start_ns + stream->last_ns + series_overdue_ns(series_at(stream->series));
    return sampled && due_ns > late_ns ? due_ns : late_ns;
}

static bool is_a_requests(const struct flight *flight)
{
    return flight->work.kind == WORK_RANGE ||
           (flight->work.kind != WORK_REQUEST && own_flight(flight->work.request));
}

/* Some of the flights from *slot on. Returns whether there are more. */
static bool scan(unsigned *slot, uint64_t now_ns, struct found *found, uint64_t *next_ns)
{
    HOLD_QUICK(&monitor_lock);
    for (unsigned end = *slot + FLIGHTS_IN_TURN; *slot < end && *slot < own->flight_count;
         ++*slot) {
        const struct flight *flight = own_flight_at(*slot);
        const struct work *work = &flight->work;
        if (!flight->ticket || is_a_requests(flight) || work->kind == WORK_DEVICE ||
            work->flags & WORK_IS_LAUNCH)
            continue;
        const struct sampled *sampled = flight->samples ? own_cell(flight->samples) : NULL;
        uint64_t due_ns = due_time(flight, sampled);
        *next_ns = due_ns < *next_ns ? due_ns : *next_ns;
        if (!sampled && due_ns > now_ns)
            continue;
        if (!found->items)
            found->count++;
        else if (found->count < found->room)
            found->items[found->count++] = (struct overdue){
                work->start_ns,
                due_ns,
                flight->ticket,
                work->series,
                .is_inside = work->kind == WORK_EXECUTION || work->kind == WORK_LOAD,
                .thread = flight->worker,
                .pthread = flight->pthread};
    }
    return *slot < own->flight_count;
}

static int by_series_and_age(const void *first, const void *second)
{
    const struct overdue *one = first, *other = second;
    if (one->series != other->series)
        return one->series < other->series ? -1 : 1;
    return (one->start_ns > other->start_ns) - (one->start_ns < other->start_ns);
}

static int by_due_time(const void *first, const void *second)
{
    const struct overdue *one = first, *other = second;
    return (one->due_ns > other->due_ns) - (one->due_ns < other->due_ns);
}

/* Each series' oldest come first, since they are the ones that will be kept. The rest take turns.
 */
static unsigned choose(struct found *found, uint64_t now_ns, struct overdue chosen[MAX_CHOSEN])
{
    struct overdue *items = found->items;
    unsigned count = 0, left = 0;
    qsort(items, found->count, sizeof *items, by_series_and_age);
    for (unsigned i = 0, rank = 0, series = 0; i < found->count; series = items[i++].series) {
        rank = items[i].series == series ? rank + 1 : 1;
        if (items[i].due_ns > now_ns)
            continue;
        if (rank <= FAVOURED_EACH && count < MAX_CHOSEN * 2 / 3)
            chosen[count++] = items[i];
        else
            items[left++] = items[i];
    }
    qsort(items, left, sizeof *items, by_due_time);
    for (unsigned i = 0; i < left && count < MAX_CHOSEN; i++)
        chosen[count++] = items[i];
    return count;
}

static void look_inside(struct overdue *chosen, unsigned count)
{
    HOLD_QUICK(&monitor_lock);
    for (unsigned slot = 0; slot < own->flight_count; slot++) {
        const struct flight *flight = own_flight_at(slot);
        const struct work *work = &flight->work;
        bool is_inner =
            flight->ticket && !(work->flags & WORK_IS_LAUNCH) &&
            (work->kind == WORK_EXECUTION || work->kind == WORK_LOAD || work->kind == WORK_DEVICE);
        for (struct overdue *one = chosen; is_inner && one < chosen + count; one++)
            if (one->ticket == work->request) {
                one->is_inside = true;
                one->thread = work->thread;
                one->pthread = flight->pthread;
            }
    }
}

unsigned overdue_count(uint64_t now_ns, unsigned enough, uint64_t *next_ns)
{
    struct found found = {0};
    for (unsigned slot = 0; scan(&slot, now_ns, &found, next_ns) && found.count < enough;)
        continue;
    return found.count;
}

unsigned overdue_choose(uint64_t now_ns, unsigned among, struct overdue chosen[MAX_CHOSEN])
{
    struct found found = {.items = malloc(among * sizeof *found.items), .room = among};
    uint64_t next_ns = 0;
    if (!found.items)
        return 0;
    for (unsigned slot = 0; scan(&slot, now_ns, &found, &next_ns);)
        continue;
    unsigned count = choose(&found, now_ns, chosen);
    free(found.items);
    look_inside(chosen, count);
    return count;
}
