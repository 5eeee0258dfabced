#include "recorder/monitor/store.h"

#include "core/base/clocks.h"
#include "core/status.h"
#include "posix/files.h"
#include "posix/process.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MINUTE_NS (60 * NS_PER_S)
#define BUSY_PAUSE_NS (700 * NS_PER_MS) /* with the keeper's turn, under a second */
#define IDLE_PAUSE_NS (10 * NS_PER_S)
enum { LOGS_IN_LIMIT = 10, MAX_LOGS = 32 };

static struct {
    unsigned sets;
    uint64_t failed_before, dropped_before; /* which earlier sets have stated */
    struct {
        char folder[PATH_MAX]; /* empty until it begins */
        uint64_t wall_minute, minutes, written_ns, totals_size, facts_sum;
        bool was_busy;
        uint64_t oldest_log, log, log_sizes[MAX_LOGS], logs_size;
    } set;
} store;

struct path {
    char text[PATH_MAX + 96];
};

static struct path path_of(const struct store_facts *facts, const char *ending)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/ge_prof_%d_%s.%u.%s", store.set.folder,
                   (int)getpid(), facts->token, store.sets, ending);
    return path;
}

static struct path log_path(const struct store_facts *facts, uint64_t number)
{
    char ending[32];
    (void)snprintf(ending, sizeof ending, "%" PRIu64 ".ndjson", number);
    return path_of(facts, ending);
}

static void warn_of(int error)
{
    if (error)
        status_warn("cannot write the monitor's files in %s: %s; it goes on counting in memory",
                    store.set.folder, strerror(error));
}

static void make_room(const struct store_facts *facts, uint64_t size)
{
    uint64_t *sizes = store.set.log_sizes, current = sizes[store.set.log % MAX_LOGS];
    if (current && current + size > facts->limit / LOGS_IN_LIMIT)
        store.set.log++;
    /* The totals are there twice while they are replaced. */
    while (store.set.oldest_log < store.set.log &&
           (store.set.logs_size + size + 2 * store.set.totals_size > facts->limit ||
            store.set.log - store.set.oldest_log >= MAX_LOGS)) {
        unlink(log_path(facts, store.set.oldest_log).text);
        store.set.logs_size -= sizes[store.set.oldest_log % MAX_LOGS];
        sizes[store.set.oldest_log++ % MAX_LOGS] = 0;
    }
}

static int append(const struct store_facts *facts, const struct buffer *lines)
{
    make_room(facts, lines->size);
    struct descriptor file;
    int fd = file_open(&file, AT_FDCWD, log_path(facts, store.set.log).text, 0);
    off_t end = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    int error = end < 0 ? errno : file_append(fd, (uint64_t)end, lines->data, lines->size);
    descriptor_close(&file);
    store.set.log_sizes[store.set.log % MAX_LOGS] += error ? 0 : lines->size;
    store.set.logs_size += error ? 0 : lines->size;
    return error;
}

static void end_minute(const struct store_facts *facts)
{
    struct buffer lines = {0};
    snapshot_end_minute(store.set.minutes++, &lines);
    int error = lines.failed ? ENOMEM : lines.size ? append(facts, &lines) : 0;
    status_count_dropped(error != 0);
    warn_of(error);
    buffer_free(&lines);
}

static void write_totals(const struct store_facts *facts, bool is_last)
{
    struct utsname system = {0};
    uname(&system);
    struct buffer out = {0};
    buffer_format(&out,
                  "{\"version\":1,\"kind\":\"totals\",\"pid\":%d,\"time_ns\":%" PRIu64
                  ",\"closed\":%s,\"recording\":%s,\"resident_bytes\":%" PRId64
                  ",\"failed_loads\":%" PRIu64 ",\"dropped\":%" PRIu64,
                  (int)getpid(), clock_wall_ns(), is_last ? "true" : "false",
                  facts->is_recording ? "true" : "false", process_resident_bytes(),
                  facts->failed_loads - store.failed_before, facts->dropped - store.dropped_before);
    buffer_add_member(&out, "host", system.nodename);
    snapshot_totals(store.set.minutes, &out);
    buffer_add_text(&out, "}\n");
    warn_of(out.failed ? ENOMEM
                       : file_replace(AT_FDCWD, path_of(facts, "totals.json").text, out.data));
    store.set.totals_size = out.size;
    buffer_free(&out);
}

static void begin_set(const struct store_facts *facts)
{
    store.sets++;
    (void)snprintf(store.set.folder, sizeof store.set.folder, "%s", facts->folder);
    store.set.wall_minute = clock_wall_ns() / MINUTE_NS;
}

void store_finish(const struct store_facts *facts)
{
    if (!*store.set.folder)
        begin_set(facts);
    write_totals(facts, true);
    store.failed_before = facts->failed_loads;
    store.dropped_before = facts->dropped;
    memset(&store.set, 0, sizeof store.set);
}

/* After a busy second it is due once more, since a load may have left the work in flight. */
static bool is_due(uint64_t now_ns, uint64_t facts_sum)
{
    uint64_t written_ns = store.set.written_ns;
    if (!written_ns || now_ns >= written_ns + IDLE_PAUSE_NS)
        return true;
    return now_ns >= written_ns + BUSY_PAUSE_NS &&
           (store.set.was_busy || facts_sum != store.set.facts_sum ||
            snapshot_is_stale(written_ns));
}

void store_tend(const struct store_facts *facts)
{
    if (*store.set.folder && strcmp(store.set.folder, facts->folder) != 0) {
        store_finish(facts);
        monitor_clear(false);
    }
    if (!*store.set.folder)
        begin_set(facts);
    uint64_t now = clock_raw_ns(), wall_minute = clock_wall_ns() / MINUTE_NS;
    uint64_t facts_sum = 2 * (facts->failed_loads + facts->dropped) + facts->is_recording;
    if (wall_minute != store.set.wall_minute)
        end_minute(facts);
    else if (!is_due(now, facts_sum))
        return;
    store.set.wall_minute = wall_minute;
    store.set.was_busy = snapshot_is_stale(store.set.written_ns);
    store.set.written_ns = now;
    store.set.facts_sum = facts_sum;
    write_totals(facts, false);
}

void store_flush(const struct store_facts *facts)
{
    store.set.written_ns = 0;
    store_tend(facts);
}

void store_forget(void)
{
    memset(&store, 0, sizeof store);
}
