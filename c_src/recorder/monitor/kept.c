#include "recorder/monitor/kept.h"

#include "core/base/locks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PARTS = 32, APART_EACH = 6, FEW_PARTS = 2, MAX_ALL_PARTS = 8192 };

static const char *const KINDS[] = {"request", "execution", "range", "load", "gc", "event_loop"};

static unsigned all_parts; /* past MAX_ALL_PARTS, only FEW_PARTS are gathered */

enum whose { OWN, SHARED, OTHERS };

static enum whose whose(const struct work *work, const struct work *subject)
{
    return !work->request ? SHARED : work->request == subject->request ? OWN : OTHERS;
}

static bool are_alike(const struct work *one, const struct work *other, const struct work *subject)
{
    /* An execution's text is its shapes, which may differ each time. */
    return one->kind == other->kind && one->series == other->series && one->flags == other->flags &&
           whose(one, subject) == whose(other, subject) && !one->end_ns == !other->end_ns &&
           (one->kind == WORK_EXECUTION || strcmp(one->text, other->text) == 0);
}

struct gathering {
    struct kept *kept;
    const struct work *subject;
    uint64_t now_ns;
    unsigned room;
};

static bool is_of_interest(const struct work *work, const struct work *subject)
{
    if (work == subject || work->kind == WORK_REQUEST)
        return false;
    if (work->kind == WORK_EVENT_LOOP)
        return work->thread == subject->thread;
    return work->kind != WORK_RANGE || whose(work, subject) == OWN;
}

/* Makes one part of `whole` and those that are like it. */
static void merge(struct kept *kept, struct part whole, const struct work *subject)
{
    unsigned count = 0;
    for (const struct part *part = kept->parts; part < kept->parts + kept->count; part++) {
        if (!are_alike(&part->work, &whole.work, subject)) {
            kept->parts[count++] = *part;
            continue;
        }
        if (part->work.start_ns < whole.work.start_ns)
            whole.work.start_ns = part->work.start_ns;
        if (part->work.end_ns > whole.work.end_ns)
            whole.work.end_ns = part->work.end_ns;
        whole.busy_ns += part->busy_ns;
        whole.count += part->count;
    }
    kept->parts[count] = whole;
    kept->count = count + 1;
}

static void replace_shortest(struct kept *kept, struct part longer)
{
    struct part *shortest = &longer;
    for (struct part *part = kept->parts; part < kept->parts + kept->count; part++)
        if (part->work.end_ns && part->busy_ns < shortest->busy_ns)
            shortest = part;
    *shortest = longer;
}

static void gather(const struct work *work, void *context)
{
    struct gathering *gathering = context;
    struct kept *kept = gathering->kept;
    const struct work *subject = gathering->subject;
    uint64_t start = work->start_ns > subject->start_ns ? work->start_ns : subject->start_ns;
    uint64_t end = work->end_ns ? work->end_ns : gathering->now_ns;
    if (end <= start || !is_of_interest(work, subject))
        return;
    unsigned alike = 0;
    for (const struct part *part = kept->parts; part < kept->parts + kept->count; part++)
        alike += are_alike(&part->work, work, subject) ? part->count : 0;
    /* What others ran is only a hint, so it gets one part, and leaves half the room free. */
    bool is_hint = work->kind == WORK_EXECUTION && whose(work, subject) == OTHERS;
    bool is_crowded = kept->count >= gathering->room / 2;
    if (alike && (alike >= APART_EACH || is_hint || is_crowded))
        merge(kept, (struct part){*work, end - start, 1}, subject);
    else if (is_hint ? !is_crowded : kept->count < gathering->room)
        kept->parts[kept->count++] = (struct part){*work, end - start, 1};
    else if (!is_hint)
        replace_shortest(kept, (struct part){*work, end - start, 1});
}

struct kept *kept_new(const struct flight *flight, uint64_t now_ns, const char *error,
                      bool with_parts)
{
    KEEP_ERRNO;
    unsigned room = !with_parts ? 0 : all_parts < MAX_ALL_PARTS ? MAX_PARTS : FEW_PARTS;
    struct kept *kept = malloc(sizeof *kept + room * sizeof *kept->parts);
    if (!kept)
        return NULL;
    *kept = (struct kept){.work = flight->work, .number = flight->number, .has_parts = with_parts};
    /* What follows a colon is an exception's message, which may quote a user's data. */
    if (error)
        (void)snprintf(kept->error, sizeof kept->error, "%.*s", (int)strcspn(error, ":"), error);
    if (room)
        activity_visit(kept->work.start_ns, gather,
                       &(struct gathering){kept, &flight->work, now_ns, room});
    all_parts += kept->count;
    struct kept *smaller = realloc(kept, sizeof *kept + kept->count * sizeof *kept->parts);
    return smaller ? smaller : kept;
}

void kept_free(struct kept *kept)
{
    all_parts -= kept ? kept->count : 0;
    free(kept);
}

void kept_name_request(const struct work *request, uint64_t number, char id[WORK_TEXT_SIZE])
{
    if (*request->text)
        memcpy(id, request->text, WORK_TEXT_SIZE);
    else
        (void)snprintf(id, WORK_TEXT_SIZE, "%d-%" PRIu64, (int)getpid(), number);
}

static void write_details(const struct work *work, const struct series_table *table,
                          struct buffer *out)
{
    if (work->series != NO_SERIES)
        series_write_name(table, work->series, out);
    if (*work->text && work->kind != WORK_REQUEST)
        buffer_add_member(out, "text", work->text);
    if (work->flags & WORK_IS_FIRST)
        buffer_add_text(out, ",\"first\":true");
}

static void write_part(const struct kept *kept, const struct part *part,
                       const struct series_table *table, uint64_t end_ns, struct buffer *out)
{
    static const char *const owners[] = {"own", "shared", "other"};
    const struct work *work = &part->work;
    buffer_format(out,
                  "{\"kind\":\"%s\",\"whose\":\"%s\",\"at_ns\":%" PRId64 ",\"for_ns\":%" PRId64,
                  KINDS[work->kind], owners[whose(work, &kept->work)],
                  (int64_t)(work->start_ns - kept->work.start_ns),
                  (int64_t)((work->end_ns ? work->end_ns : end_ns) - work->start_ns));
    write_details(work, table, out);
    if (part->count > 1)
        buffer_format(out, ",\"count\":%u,\"busy_ns\":%" PRIu64, part->count, part->busy_ns);
    buffer_add_text(out, work->flags & WORK_FAILED ? ",\"failed\":true" : "");
    buffer_add_text(out, work->end_ns ? "}" : ",\"open\":true}");
}

/* The reader finds the slowest by the first five members, in this order, without parsing more. */
void kept_write(const struct kept *kept, const struct series_table *table, uint64_t now_ns,
                uint64_t to_wall_ns, struct buffer *out)
{
    const struct work *work = &kept->work;
    uint64_t end_ns = work->end_ns ? work->end_ns : now_ns;
    const char *result = work->flags & WORK_FAILED ? "failed" : "ok";
    buffer_format(out,
                  "{\"version\":1,\"kind\":\"%s\",\"start_ns\":%" PRIu64 ",\"duration_ns\":%" PRIu64
                  ",\"result\":\"%s\"",
                  KINDS[work->kind], work->start_ns + to_wall_ns, end_ns - work->start_ns,
                  work->end_ns ? result : "unfinished");
    write_details(work, table, out);
    if (work->kind == WORK_REQUEST) {
        char id[WORK_TEXT_SIZE];
        kept_name_request(work, kept->number, id);
        buffer_add_member(out, "id", id);
    }
    if (*kept->error)
        buffer_add_member(out, "error", kept->error);
    buffer_add_text(out, kept->has_parts ? "" : ",\"examined\":false");
    buffer_add_text(out, ",\"spans\":[");
    for (unsigned i = 0; i < kept->count; i++) {
        buffer_add_text(out, i ? "," : "");
        write_part(kept, &kept->parts[i], table, end_ns, out);
    }
    buffer_add_text(out, "]}");
}
