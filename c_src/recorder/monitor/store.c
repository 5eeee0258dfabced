#include "recorder/monitor/store.h"

#include "core/base/clocks.h"
#include "core/gate.h"
#include "core/status.h"
#include "posix/files.h"
#include "posix/process.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define BUSY_PAUSE_NS (700 * NS_PER_MS) /* with the keeper's turn, under a second */
#define IDLE_PAUSE_NS (10 * NS_PER_S)
enum { LOGS_IN_LIMIT = 10, MAX_LOGS = 32 };

static struct {
    unsigned sets;
    _Atomic uint32_t flags; /* for each STATE of this process */
    uint64_t failed_before,
        dropped_before; /* which earlier sets have stated; under the monitor's lock */
    struct {
        uint64_t wall_minute, tried_ns, totals_size, facts_sum;
        int64_t memory_bytes;
        bool was_busy;
        uint64_t oldest_log, log, log_sizes[MAX_LOGS], logs_size;
    } set;
} store;

struct path {
    char text[sizeof(LiveLabel) + 32];
};

static struct path path_of(const char *ending)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s.%s", own->label.folder, own->label.stem,
                   ending);
    return path;
}

static struct path log_path(uint64_t number)
{
    char ending[32];
    (void)snprintf(ending, sizeof ending, "%" PRIu64 ".minutes", number);
    return path_of(ending);
}

static void warn_of(int error)
{
    if (error)
        status_warn("cannot write the monitor's files in %s: %s; it goes on counting in memory",
                    own->label.folder, strerror(error));
}

static void make_room(uint64_t limit, uint64_t size)
{
    uint64_t *sizes = store.set.log_sizes, current = sizes[store.set.log % MAX_LOGS];
    if (current && current + size > limit / LOGS_IN_LIMIT)
        store.set.log++;
    /* The totals are there twice while they are replaced. */
    while (store.set.oldest_log < store.set.log &&
           (store.set.logs_size + size + 2 * store.set.totals_size > limit ||
            store.set.log - store.set.oldest_log >= MAX_LOGS)) {
        unlink(log_path(store.set.oldest_log).text);
        store.set.logs_size -= sizes[store.set.oldest_log % MAX_LOGS];
        sizes[store.set.oldest_log++ % MAX_LOGS] = 0;
    }
}

static int append(uint64_t limit, const struct buffer *records)
{
    make_room(limit, records->size);
    struct descriptor file;
    int fd = file_open(&file, AT_FDCWD, log_path(store.set.log).text, 0);
    off_t end = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    int error = end < 0 ? errno : file_append(fd, (uint64_t)end, records->data, records->size);
    descriptor_close(&file);
    store.set.log_sizes[store.set.log % MAX_LOGS] += error ? 0 : records->size;
    store.set.logs_size += error ? 0 : records->size;
    return error;
}

/* Since the last minute for which this was true. */
static bool has_memory_moved(void)
{
    enum { LEAST_BYTES = 1 << 20 };
    int64_t resident = process_resident_bytes();
    HOLD_QUICK(&monitor_lock);
    int64_t bytes = (own->facts.resident_bytes = resident) + live_device_bytes(own);
    bool has_moved = store.set.memory_bytes && llabs(bytes - store.set.memory_bytes) >= LEAST_BYTES;
    if (has_moved || !store.set.memory_bytes)
        store.set.memory_bytes = bytes;
    return has_moved;
}

static void end_minute(uint64_t limit)
{
    struct buffer records = {0};
    snapshot_end_minute(has_memory_moved(), &records);
    int error = records.failed ? ENOMEM : records.size ? append(limit, &records) : 0;
    status_count_dropped(error != 0);
    warn_of(error);
    buffer_free(&records);
}

void store_note_facts(void)
{
    uint64_t failed = status_failed_loads(), dropped = status_all_dropped();
    struct instant now = clock_now();
    HOLD_QUICK(&monitor_lock);
    if (!own)
        return;
    struct facts *facts = &own->facts;
    facts->alive_ns = now.raw_ns;
    facts->to_wall_ns = now.wall_ns - now.raw_ns;
    /* Another thread may have noted later counts meanwhile. */
    if (failed > store.failed_before + facts->failed_loads)
        facts->failed_loads = failed - store.failed_before;
    if (dropped > store.dropped_before + facts->dropped)
        facts->dropped = dropped - store.dropped_before;
    facts->flags = (facts->flags & STATE_IS_CLOSED) | store.flags |
                   (gate_allows(GATE_RECORDING) ? STATE_IS_RECORDING : 0);
}

void store_add_flags(uint32_t flags)
{
    store.flags |= flags;
    store_note_facts();
}

static bool write_totals(bool ends_all)
{
    struct buffer out = {0};
    struct stat folder = {0};
    (void)stat(own->label.folder, &folder);
    own->label.folder_device = folder.st_dev;
    own->label.folder_inode = folder.st_ino;
    own->facts.resident_bytes = process_resident_bytes();
    if (ends_all)
        snapshot_end_all(&out);
    else
        snapshot_totals(own, clock_raw_ns(), 0, &out);
    int error =
        out.failed ? ENOMEM : file_replace(AT_FDCWD, path_of("totals").text, out.data, out.size);
    if (!error)
        own->facts.written_ns = clock_wall_ns();
    warn_of(error);
    store.set.totals_size = out.size;
    buffer_free(&out);
    return !error;
}

static void begin_set(const struct store_place *place)
{
    LiveLabel *label = &own->label;
    struct utsname system = {0};
    uname(&system);
    memset(&store.set, 0, sizeof store.set);
    store.set.wall_minute = clock_wall_ns() / NS_PER_MINUTE;
    label->version = LIVE_VERSION;
    label->folder_device = label->folder_inode = 0;
    (void)snprintf(label->stem, sizeof label->stem, "ge_prof_%d_%s.%u", (int)getpid(), place->token,
                   ++store.sets);
    (void)snprintf(label->folder, sizeof label->folder, "%s", place->folder);
    quick_lock_take(&monitor_lock);
    own->facts = (struct facts){.pid = (uint32_t)getpid(), .resident_bytes = -1};
    memcpy(own->facts.host, system.nodename, sizeof system.nodename);
    quick_lock_release(&monitor_lock);
    store_note_facts();
    __atomic_store_n(&label->magic, LIVE_MAGIC, __ATOMIC_RELEASE);
}

static bool end_set(bool goes_on)
{
    store_note_facts();
    quick_lock_take(&monitor_lock);
    own->facts.flags |= STATE_IS_CLOSED;
    store.failed_before += own->facts.failed_loads;
    store.dropped_before += own->facts.dropped;
    quick_lock_release(&monitor_lock);
    return write_totals(goes_on);
}

int store_begin(const struct store_place *place)
{
    monitor_forget();
    int error = live_open(place->token);
    if (!error)
        begin_set(place);
    return error;
}

void store_finish(bool is_kept)
{
    if (own)
        live_close(is_kept && !end_set(false));
}

/* The work in flight goes on, to be counted in the new folder. */
static void move_to(const struct store_place *place)
{
    __atomic_store_n(&own->label.magic, 0, __ATOMIC_RELEASE);
    end_set(true);
    begin_set(place);
}

/* Whether work is in flight, or has ended since the last try; and a sum that changes with the
 * facts. */
static bool is_busy(uint64_t *facts_sum)
{
    HOLD_QUICK(&monitor_lock);
    *facts_sum = 4 * (own->facts.failed_loads + own->facts.dropped) + own->facts.flags +
                 ((uint64_t)live_device_bytes(own) << 8);
    for (unsigned slot = 0; slot < own->flight_count; slot++)
        if (live_flight(own, slot))
            return true;
    return own->last_ns >= store.set.tried_ns;
}

void store_tend(const struct store_place *place, bool at_once)
{
    if (strcmp(own->label.folder, place->folder) != 0)
        move_to(place);
    store_note_facts();
    live_touch();
    uint64_t now = clock_raw_ns(), wall_minute = clock_wall_ns() / NS_PER_MINUTE, facts_sum;
    bool busy = is_busy(&facts_sum);
    /* After a busy second it is due once more, since a load may have left the work in flight. */
    bool has_news = busy || store.set.was_busy || facts_sum != store.set.facts_sum;
    if (wall_minute != store.set.wall_minute)
        end_minute(place->limit);
    else if (!at_once && store.set.tried_ns &&
             now < store.set.tried_ns + (has_news ? BUSY_PAUSE_NS : IDLE_PAUSE_NS))
        return;
    store.set.wall_minute = wall_minute;
    store.set.was_busy = busy;
    store.set.tried_ns = now;
    store.set.facts_sum = facts_sum;
    write_totals(false);
}

void store_forget(void)
{
    live_forget();
    memset(&store, 0, sizeof store);
}
