#include "recorder/monitor/parts.h"

#include "recorder/monitor/ids.h"

#include <stdlib.h>
#include <string.h>

enum { APART_EACH = 6, SPANS_IN_TURN = 64 };

/* In one turn, so that no work is missed, or seen twice, as it moves from its flight to a ring. */
static void copy_open(struct recent *recent, size_t room, uint64_t ended[RINGS])
{
    const struct live *live = recent->live;
    HOLD_QUICK(&monitor_lock);
    for (unsigned slot = 0; slot < live->flight_count && recent->count < room; slot++) {
        const struct flight *flight = live_flight(live, slot);
        if (flight && flight->work.kind != WORK_REQUEST)
            recent->items[recent->count++] = flight->work;
    }
    recent->open_count = recent->count;
    recent->until_ns = live->last_ns;
    memcpy(ended, live->ended, sizeof live->ended);
}

/* Backwards from *next. Returns whether there may be more. */
static bool copy_ended(struct recent *recent, unsigned ring, uint64_t *next)
{
    const struct live *live = recent->live;
    HOLD_QUICK(&monitor_lock);
    for (int turn = 0; turn < SPANS_IN_TURN; turn++) {
        if (!*next || live->ended[ring] - *next >= RING_SPANS)
            return false;
        const struct work *work = &live->rings[ring][--*next % RING_SPANS];
        if (work->end_ns <= recent->since_ns)
            return false;
        recent->items[recent->count++] = *work;
    }
    return true;
}

void recent_cover(struct recent *recent, uint64_t since_ns, uint64_t ended_ns)
{
    enum { SLACK = 1024 }; /* for flights that begin meanwhile */
    if (recent->items && since_ns >= recent->since_ns && ended_ns <= recent->until_ns)
        return;
    quick_lock_take(&monitor_lock);
    size_t room = recent->live->flight_count + SLACK;
    quick_lock_release(&monitor_lock);
    if (!recent->items || since_ns < recent->since_ns)
        recent->since_ns = since_ns;
    free(recent->items);
    recent->count = recent->open_count = 0;
    if (!(recent->items = malloc((room + (size_t)RINGS * RING_SPANS) * sizeof *recent->items)))
        return;
    uint64_t ended[RINGS];
    copy_open(recent, room, ended);
    recent->until_ns = recent->until_ns > ended_ns ? recent->until_ns : ended_ns;
    for (unsigned ring = 0; ring < RINGS; ring++)
        while (copy_ended(recent, ring, &ended[ring]))
            continue;
}

static bool are_alike(const struct work *one, const struct work *other, const struct work *subject)
{
    /* An execution's text is its shapes, which may differ each time. */
    return one->kind == other->kind && one->series == other->series && one->flags == other->flags &&
           parts_whose(one, subject) == parts_whose(other, subject) &&
           (one->kind != WORK_EVENT_LOOP ||
            (one->stack == other->stack && one->holder == other->holder)) &&
           (one->kind == WORK_EXECUTION || strncmp(one->text, other->text, TEXT_SIZE) == 0);
}

static bool is_of_interest(const struct work *work, const struct work *subject)
{
    if (work->kind == WORK_EVENT_LOOP)
        return work->thread == subject->thread;
    if (subject->kind != WORK_REQUEST)
        return work->kind >= WORK_GC && work->kind != WORK_DEVICE;
    return (work->kind != WORK_RANGE && work->kind != WORK_DEVICE) ||
           parts_whose(work, subject) == WORK_IS_OWN;
}

/* Makes one part of `whole` and those that are like it. */
static void merge(struct parts *parts, struct part whole, const struct work *subject)
{
    unsigned count = 0;
    for (const struct part *part = parts->items; part < parts->items + parts->count; part++) {
        if (!are_alike(&part->work, &whole.work, subject)) {
            parts->items[count++] = *part;
            continue;
        }
        if (part->work.start_ns < whole.work.start_ns)
            whole.work.start_ns = part->work.start_ns;
        if (part->work.end_ns > whole.work.end_ns)
            whole.work.end_ns = part->work.end_ns;
        whole.busy_ns += part->busy_ns;
        whole.work.amount += whole.work.kind == WORK_EVENT_LOOP ? 0 : part->work.amount;
        whole.count += part->count;
    }
    parts->items[count] = whole;
    parts->count = count + 1;
}

static void replace_shortest(struct parts *parts, struct part longer)
{
    struct part *shortest = &longer;
    for (struct part *part = parts->items; part < parts->items + parts->count; part++)
        if (!(part->work.flags & WORK_IS_OPEN) && part->busy_ns < shortest->busy_ns)
            shortest = part;
    *shortest = longer;
}

static void add(struct parts *parts, struct part fresh, const struct work *subject)
{
    unsigned alike = 0;
    for (const struct part *part = parts->items; part < parts->items + parts->count; part++)
        alike += are_alike(&part->work, &fresh.work, subject) ? part->count : 0;
    /* What others ran is only a hint, so it gets one part, and leaves half the room free. */
    bool is_hint =
        fresh.work.kind == WORK_EXECUTION && parts_whose(&fresh.work, subject) == WORK_IS_OTHERS;
    bool is_crowded = parts->count >= MAX_PARTS / 2;
    if (alike && (alike >= APART_EACH || is_hint || is_crowded))
        merge(parts, fresh, subject);
    else if (is_hint ? !is_crowded : parts->count < MAX_PARTS)
        parts->items[parts->count++] = fresh;
    else if (!is_hint)
        replace_shortest(parts, fresh);
}

static bool serves(const struct live *live, const struct work *batch, const struct work *request)
{
    uint32_t hashes[MAX_BATCH], hash = ids_hash(request->text, strnlen(request->text, TEXT_SIZE));
    HOLD_QUICK(&monitor_lock);
    for (uint32_t left = ids_of_batch(live, batch, hashes); left--;)
        if (hashes[left] == hash)
            return true;
    return false;
}

void parts_gather(struct parts *parts, struct recent *recent, const struct work *subject,
                  uint64_t now_ns)
{
    uint64_t until_ns = subject->end_ns ? subject->end_ns : now_ns;
    recent_cover(recent, subject->start_ns, subject->end_ns);
    parts->count = 0;
    for (size_t i = 0; i < recent->count; i++) {
        struct work work = recent->items[i];
        if (!work.end_ns || work.end_ns > until_ns) { /* as it stood then */
            work.end_ns = until_ns;
            work.flags = (work.flags & ~WORK_FAILED) | WORK_IS_OPEN;
        }
        uint64_t start_ns = work.start_ns > subject->start_ns ? work.start_ns : subject->start_ns;
        if (work.end_ns <= start_ns || !is_of_interest(&work, subject))
            continue;
        if (work.flags & WORK_IS_JOINED && *subject->text && serves(recent->live, &work, subject))
            work.request = subject->request;
        add(parts, (struct part){work, work.end_ns - start_ns, .count = 1}, subject);
    }
}
