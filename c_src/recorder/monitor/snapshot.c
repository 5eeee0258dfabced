#include "recorder/monitor/snapshot.h"

#include "core/base/clocks.h"
#include "recorder/monitor/monitor.h"

#include <inttypes.h>

#define LONG_IN_FLIGHT_NS (250 * NS_PER_MS)
enum { MAX_EXPLAINED = 64 };

static uint64_t to_wall_ns(void)
{
    struct instant now = clock_now();
    return now.wall_ns - now.raw_ns;
}

static void separate(struct buffer *list, const char *separator)
{
    if (list->size)
        buffer_add_text(list, separator);
}

static void add_list(struct buffer *out, const char *key, struct buffer *list)
{
    buffer_format(out, ",\"%s\":[%s]", key, buffer_text(list));
    out->failed |= list->failed;
    buffer_free(list);
}

struct lists {
    struct buffer all, minute, kept;
    uint64_t first_ns, last_ns;
};

static void list_series(struct lists *lists, uint16_t number, bool ends_minute)
{
    struct series *series = monitor.table.items[number];
    if (!ends_minute) {
        separate(&lists->all, ",");
        series_write(&monitor.table, number, false, &lists->all);
    }
    if (!series->minute.count)
        return;
    separate(&lists->minute, ",");
    series_write(&monitor.table, number, true, &lists->minute);
    for (int i = 0; i < 2 * KEPT_EACH; i++) {
        const struct kept *kept = (i % 2 ? series->failures : series->slowest)[i / 2];
        if (kept) {
            separate(&lists->kept, ends_minute ? "\n" : ",");
            kept_write(kept, &monitor.table, 0, to_wall_ns(), &lists->kept);
        }
    }
    if (ends_minute)
        monitor_end_minute(series);
}

static struct lists list_all(bool ends_minute)
{
    struct lists lists = {0};
    for (uint16_t number = 0;; number++) {
        HOLD_QUICK(&monitor_lock);
        if (number < monitor.table.count) {
            list_series(&lists, number, ends_minute);
            continue;
        }
        lists.first_ns = monitor.first_ns;
        lists.last_ns = monitor.last_ns;
        /* What was counted during this walk may be of the next minute. */
        if (ends_minute)
            monitor.first_ns =
                monitor.last_ns + LONG_IN_FLIGHT_NS > clock_raw_ns() ? lists.last_ns : 0;
        return lists;
    }
}

/* The reader chooses minutes by the first five members, in this order, without parsing more. */
static void add_minute(struct buffer *out, uint64_t number, struct lists *lists)
{
    buffer_format(out,
                  "{\"version\":1,\"kind\":\"minute\",\"start_ns\":%" PRIu64 ",\"end_ns\":%" PRIu64
                  ",\"number\":%" PRIu64,
                  lists->first_ns + to_wall_ns(), lists->last_ns + to_wall_ns(), number);
    add_list(out, "series", &lists->minute);
    buffer_add_text(out, "}");
}

void snapshot_end_minute(uint64_t number, struct buffer *out)
{
    struct lists lists = list_all(true);
    if (lists.minute.size) {
        add_minute(out, number, &lists);
        buffer_format(out, "\n%s%s", buffer_text(&lists.kept), lists.kept.size ? "\n" : "");
    }
    out->failed |= lists.kept.failed || lists.minute.failed;
    buffer_free(&lists.kept);
    buffer_free(&lists.minute);
}

static void list_running(struct buffer *list)
{
    for (unsigned slot = 0, count, explained = 0;; slot++) {
        HOLD_QUICK(&monitor_lock);
        const struct flight *flight = activity_flights(&count) + slot;
        if (slot >= count)
            return;
        if (!flight->is_open || flight->work.kind == WORK_RANGE)
            continue;
        uint64_t now = clock_raw_ns();
        bool is_long = now - flight->work.start_ns > LONG_IN_FLIGHT_NS &&
                       flight->work.kind == WORK_REQUEST && explained++ < MAX_EXPLAINED;
        struct kept *kept = kept_new(flight, now, NULL, is_long);
        if (kept) {
            separate(list, ",");
            kept_write(kept, &monitor.table, now, to_wall_ns(), list);
        }
        kept_free(kept);
    }
}

void snapshot_totals(uint64_t minute, struct buffer *out)
{
    struct buffer running = {0};
    list_running(&running);
    struct lists lists = list_all(false);
    add_list(out, "series", &lists.all);
    if (lists.minute.size) {
        buffer_add_text(out, ",\"minute\":");
        add_minute(out, minute, &lists);
    }
    add_list(out, "kept", &lists.kept);
    add_list(out, "running", &running);
}

bool snapshot_is_stale(uint64_t since_ns)
{
    HOLD_QUICK(&monitor_lock);
    unsigned count;
    const struct flight *flights = activity_flights(&count);
    while (count && !flights[count - 1].is_open)
        count--;
    return count || monitor.last_ns >= since_ns;
}
