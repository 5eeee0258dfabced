#include "direct/history.h"

#include "collector/ring.h"
#include "collector/streams.h"
#include "core/base/clocks.h"
#include "core/base/locks.h"
#include "direct/framing.h"

#include <string.h>

#define LATEST_RECORD_NS (2 * NS_PER_S) /* after its task */
#define SETTLE_NS (10 * NS_PER_S)       /* for which a quiet ring holds a window's records */
#define NEAR_NS NS_PER_S
enum { HELD_BLOCKS = 96, BLOCKS_AT_ONCE = 8, MAX_WINDOWS = 64, MAX_GAPS = 16, COUNTER_AT = 8 };
static const uint64_t BYTES_A_MINUTE[] = {0, 300000, 600000, 1600000}; /* by rank */

struct range {
    uint64_t since_ns, until_ns;
};

struct clock {
    uint64_t ticks, raw_ns;
    double tick_ns; /* 0 for a stream that is not a channel's */
    unsigned record_size;
};

/* What other threads tell the writer. */
struct told {
    struct window {
        struct range range;
        enum window_rank rank;
    } windows[MAX_WINDOWS];
    uint64_t count, latest_ns;
    bool is_ending;
    struct clock clocks[RING_STREAMS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for `told`; none is taken under it */
static struct told told;
static atomic_bool is_on;
static _Atomic int64_t stored;

static struct {
    struct told told;
    struct clock host;
    int gaps_stream;
    uint64_t minute_ns, minute_bytes;
    uint64_t noted_ns, settled_ns, noted[RING_BLOCKS]; /* states that are to be copied soon */
    /* Each lies in one stretch between windows, or in one window that could not be afforded. */
    struct gap {
        struct range range, stretch;
    } gaps[MAX_GAPS];
    unsigned gap_count;
} writer;

void history_prepare(const struct folder_part *host)
{
    HOLD(&lock);
    memset(&told, 0, sizeof told);
    memset(&writer, 0, sizeof writer);
    writer.host = (struct clock){host->host_ticks, host->raw_ns,
                                 .tick_ns = host->host_mhz > 0 ? 1000 / host->host_mhz : 1};
    writer.gaps_stream = streams_define(&(RingStream){.name = STREAM_DATA "ge_prof_gaps.data"});
    stored = 0;
    is_on = true;
}

/* The first gap also has the ring name that stream. */
void history_begin(void)
{
    struct range before = {0, clock_raw_ns()};
    if (writer.gaps_stream >= 0)
        ring_append((RingEntry){(uint16_t)writer.gaps_stream, sizeof before, 0}, &before);
}

bool history_end(void)
{
    HOLD(&lock);
    is_on = false;
    told.is_ending = true;
    return told.count;
}

void history_forget(void)
{
    pthread_mutex_init(&lock, NULL);
    is_on = false;
}

bool history_is_on(void)
{
    return is_on;
}

void history_set_clock(uint16_t stream, unsigned record_size, const struct driver_anchor *anchor,
                       double mhz)
{
    HOLD(&lock);
    told.clocks[stream] = (struct clock){anchor->counter, anchor->raw_ns, 1000 / mhz, record_size};
}

int64_t history_keep(uint64_t since_ns, uint64_t until_ns, enum window_rank rank)
{
    HOLD(&lock);
    if (!is_on || !rank)
        return is_on ? stored : -1;
    struct window *place = told.windows; /* one that has only grown keeps its place */
    while (place < told.windows + MAX_WINDOWS &&
           (place->range.since_ns != since_ns || place->rank != rank))
        place++;
    if (place == told.windows + MAX_WINDOWS)
        place = &told.windows[told.count++ % MAX_WINDOWS];
    *place = (struct window){{since_ns, until_ns}, rank};
    told.latest_ns = until_ns > told.latest_ns ? until_ns : told.latest_ns;
    return stored;
}

static uint32_t sequence_of(uint64_t state)
{
    return (uint32_t)(state >> 32);
}

/* The ring is drained only as it fills. So that a window also reaches the disk where little is
 * logged, all that is there after one is copied a while later. */
static void settle(uint64_t allowed[RING_BLOCKS], const uint64_t states[RING_BLOCKS],
                   uint64_t now_ns)
{
    if (!writer.noted_ns && writer.told.count &&
        writer.settled_ns < writer.told.latest_ns + LATEST_RECORD_NS) {
        memcpy(writer.noted, states, sizeof writer.noted);
        writer.noted_ns = now_ns;
    }
    if (!writer.noted_ns || now_ns < writer.noted_ns + SETTLE_NS)
        return;
    bool is_done = true;
    for (unsigned i = 0; i < RING_BLOCKS; i++) {
        uint64_t noted = writer.noted[i];
        bool is_ahead = sequence_of(noted) != sequence_of(allowed[i]) || noted > allowed[i];
        if (sequence_of(noted) == sequence_of(states[i]) && is_ahead) {
            allowed[i] = noted;
            is_done = false;
        }
    }
    if (is_done) {
        writer.settled_ns = writer.noted_ns;
        writer.noted_ns = 0;
    }
}

static void make_room(uint64_t allowed[RING_BLOCKS], const uint64_t states[RING_BLOCKS])
{
    int in_use = 0;
    for (unsigned i = 0; i < RING_BLOCKS; i++)
        in_use += states[i] != allowed[i] || (states[i] && !(states[i] & RING_SEALED));
    for (int left = in_use > HELD_BLOCKS ? in_use - HELD_BLOCKS + BLOCKS_AT_ONCE : 0; left;
         left--) {
        int oldest = -1;
        for (int i = 0; i < RING_BLOCKS; i++)
            if (states[i] != allowed[i] && states[i] & RING_SEALED &&
                (oldest < 0 || (int32_t)(sequence_of(states[i]) - sequence_of(states[oldest])) < 0))
                oldest = i;
        if (oldest >= 0)
            allowed[oldest] = states[oldest];
    }
}

static void hold_back(uint64_t states[RING_BLOCKS], const uint64_t copied[RING_BLOCKS])
{
    uint64_t now_ns = clock_raw_ns(), allowed[RING_BLOCKS];
    lock_take(&lock);
    writer.told = told;
    lock_release(&lock);
    if (now_ns >= writer.minute_ns + NS_PER_MINUTE) {
        writer.minute_ns = now_ns;
        writer.minute_bytes = 0;
    }
    if (writer.told.is_ending)
        return;
    memcpy(allowed, copied, sizeof allowed);
    settle(allowed, states, now_ns);
    make_room(allowed, states);
    memcpy(states, allowed, sizeof allowed);
}

static uint64_t time_at(const struct clock *clock, const char *stamp)
{
    uint64_t ticks;
    memcpy(&ticks, stamp, sizeof ticks);
    double ns = (double)(int64_t)(ticks - clock->ticks) * clock->tick_ns;
    return ns > -(double)clock->raw_ns && ns < 1e18 ? clock->raw_ns + (uint64_t)(int64_t)ns : 0;
}

/* An entry is one record of the host's, or some of a channel's. */
static struct range times_of(RingEntry entry, const char *data)
{
    const struct clock *clock = &writer.told.clocks[entry.stream];
    if (!clock->tick_ns) {
        uint64_t ns = time_at(&writer.host, data + offsetof(MsprofApi, beginTime));
        return (struct range){ns, ns};
    }
    size_t last = clock->record_size ? entry.size - clock->record_size : 0;
    for (size_t at = 0; !clock->record_size && at + COUNTER_AT + sizeof(uint64_t) <= entry.size;
         at += framing_size_of(data + at))
        last = at;
    uint64_t one = time_at(clock, data + COUNTER_AT),
             other = time_at(clock, data + last + COUNTER_AT);
    return one < other ? (struct range){one, other} : (struct range){other, one};
}

static void end_batch(struct slices *slices)
{
    for (unsigned i = 0; i < writer.gap_count && writer.gaps_stream >= 0; i++)
        slices_add(slices, (RingEntry){(uint16_t)writer.gaps_stream, sizeof(struct range), 0},
                   &writer.gaps[i].range);
    writer.gap_count = 0;
}

static bool widen(struct gap *gap, struct range times)
{
    if (times.since_ns < gap->stretch.since_ns || times.until_ns > gap->stretch.until_ns ||
        times.since_ns > gap->range.until_ns + NEAR_NS ||
        times.until_ns + NEAR_NS < gap->range.since_ns)
        return false;
    if (times.since_ns < gap->range.since_ns)
        gap->range.since_ns = times.since_ns;
    if (times.until_ns > gap->range.until_ns)
        gap->range.until_ns = times.until_ns;
    return true;
}

/* Whether a window that can be afforded has those times. If not, *stretch is all around them that
 * is so too. */
static bool is_wanted(struct range times, size_t size, struct range *stretch)
{
    *stretch = (struct range){0, UINT64_MAX};
    for (const struct window *window = writer.told.windows;
         window < writer.told.windows + MAX_WINDOWS; window++) {
        struct range range = window->range;
        if (!window->rank)
            continue;
        if (range.until_ns < times.since_ns)
            stretch->since_ns =
                range.until_ns >= stretch->since_ns ? range.until_ns + 1 : stretch->since_ns;
        else if (range.since_ns > times.until_ns)
            stretch->until_ns =
                range.since_ns <= stretch->until_ns ? range.since_ns - 1 : stretch->until_ns;
        else if (writer.minute_bytes + size <= BYTES_A_MINUTE[window->rank])
            return true;
        else if (range.until_ns < stretch->until_ns)
            stretch->until_ns = range.until_ns;
    }
    return false;
}

static bool is_a_load(const char *data)
{
    MsprofApi head;
    memcpy(&head, data, offsetof(MsprofApi, beginTime));
    return head.level == MSPROF_LEVEL_MODEL && head.type == MSPROF_MODEL_LOAD;
}

static bool keeps(struct slices *slices, RingEntry entry, const void *data)
{
    enum { LEAST_SIZE = offsetof(MsprofApi, beginTime) + sizeof(uint64_t) };
    const RingStream *stream = &slices->header->streams[entry.stream];
    if (!stream->aging || entry.size < LEAST_SIZE ||
        (entry.stream == STREAM_SPANS + 1 && is_a_load(data)))
        return true;
    struct range times = times_of(entry, data), stretch;
    for (unsigned i = writer.gap_count; i--;)
        if (widen(&writer.gaps[i], times))
            return false;
    size_t size = entry.size > stream->record_size ? entry.size : stream->record_size;
    if (is_wanted(times, size, &stretch)) {
        writer.minute_bytes += size;
        stored += (int64_t)size;
        return true;
    }
    if (writer.gap_count == MAX_GAPS)
        end_batch(slices);
    writer.gaps[writer.gap_count++] = (struct gap){times, stretch};
    return false;
}

const struct sieve history_sieve = {hold_back, keeps, end_batch};
