#include "direct/channels.h"

#include "collector/faults.h"
#include "collector/ring.h"
#include "collector/streams.h"
#include "core/base/clocks.h"
#include "direct/framing.h"
#include "direct/history.h"
#include "posix/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CHANNELS = 2 * MSPROF_MAX_DEVICES,
    READ_SIZE = 1 << 20,
    READS_PER_TURN = 16,
    POLL_CAPACITY = 16,
    POLL_TIMEOUT_S = 1,
};
#define QUIET_GAP_NS (2 * NS_PER_MS)
#define FLUSH_WAIT_NS (100 * NS_PER_MS)
#define DRAIN_LIMIT_NS (5 * NS_PER_S)
#define ANCHOR_EVERY_NS (2 * NS_PER_S)
#define BACK_OFF_NS (100 * NS_PER_MS)

struct channel {
    uint32_t device, id;
    unsigned users; /* under the life-cycle lock */
    struct framing framing;
    _Atomic uint64_t bytes_read;
    uint64_t anchored_ns;
    double counter_mhz;
};

/* `lock` guards the table and the buffer, and is held across each read, so that a channel's bytes
 * stay in order whoever reads. It is taken inside the life-cycle lock, which the poller never
 * takes. */
static struct {
    pthread_mutex_t lock;
    struct channel *running[MAX_CHANNELS];
    atomic_uint count;
    char *buffer;
    pthread_t poller;
    atomic_bool closing;
    wakeup changed;
} channels = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct channel **find(uint32_t device, uint32_t id)
{
    for (struct channel **slot = channels.running; slot < channels.running + channels.count; slot++)
        if ((*slot)->device == device && (*slot)->id == id)
            return slot;
    return NULL;
}

/* Returns the bytes read, or the driver's error. */
static int read_locked(struct channel *channel)
{
    char *data = channels.buffer + FRAMING_MAX_RECORD;
    int got = driver_read(channel->device, channel->id, data, READ_SIZE);
    if (got > READ_SIZE)
        return -1;
    if (got > 0) {
        framing_add(&channel->framing, data, (size_t)got);
        channel->bytes_read += (uint64_t)got;
    }
    return got;
}

static int read_once(struct channel *channel)
{
    HOLD(&channels.lock);
    return read_locked(channel);
}

static bool take_turn(struct channel *channel)
{
    int reads = 0, got = 0;
    while (reads < READS_PER_TURN && (got = read_locked(channel)) > 0)
        reads++;
    if (got < 0)
        faults_report(
            NOT_OF_DISK,
            "reading channel %u of device %u failed (error %d), so task records may be missing",
            channel->id, channel->device, got);
    return reads > 0;
}

static int define_stream(uint32_t device, const char *name, bool ages)
{
    RingStream stream = {.aging = ages};
    (void)snprintf(stream.name, sizeof stream.name, "device_%u/data/%s.data.%u", device, name,
                   device);
    return streams_define(&stream);
}

/* The two clocks drift apart, so both are read again for as long as tasks are logged. */
static void anchor_locked(struct channel *channel)
{
    struct driver_anchor anchor;
    channel->anchored_ns = clock_raw_ns();
    bool is_log = channel->id == CHANNEL_TASK_LOG;
    if ((!is_log && !history_is_on()) || driver_read_anchor(channel->device, &anchor) != 0)
        return;
    history_set_clock(channel->framing.stream, channel->framing.record_size, &anchor,
                      channel->counter_mhz);
    uint64_t record[] = {anchor.raw_ns, anchor.counter};
    int stream = is_log ? define_stream(channel->device, "ge_prof_anchors", false) : -1;
    if (stream >= 0)
        ring_append((RingEntry){.stream = (uint16_t)stream, .size = sizeof record, .records = 1},
                    record);
}

/* Reads the channels that the driver named, or all if it named none. Returns whether any had data.
 */
static bool read_ready(const struct driver_ready *ready, int count)
{
    HOLD(&channels.lock);
    bool any = false;
    for (int i = 0; i < count; i++) {
        struct channel **slot = find(ready[i].device, ready[i].channel);
        any |= slot && take_turn(*slot);
    }
    for (unsigned i = 0; count <= 0 && i < channels.count; i++)
        any |= take_turn(channels.running[i]);
    for (unsigned i = 0; i < channels.count; i++)
        if (clock_raw_ns() - channels.running[i]->anchored_ns >= ANCHOR_EVERY_NS)
            anchor_locked(channels.running[i]);
    return any;
}

static void *run_poller(void *unused)
{
    for (uint32_t seen = channels.changed; !channels.closing; seen = channels.changed) {
        if (!channels.count) {
            wakeup_wait(&channels.changed, seen, 3600 * NS_PER_S);
            continue;
        }
        struct driver_ready ready[POLL_CAPACITY];
        uint64_t began = clock_raw_ns();
        int count = driver_poll(ready, POLL_CAPACITY, POLL_TIMEOUT_S);
        if (channels.closing)
            break;
        /* A poll that fails, or comes straight back with nothing, must not become a busy loop. */
        if (!read_ready(ready, count < POLL_CAPACITY ? count : POLL_CAPACITY) &&
            clock_raw_ns() - began < QUIET_GAP_NS)
            wakeup_wait(&channels.changed, seen, count > 0 ? 5 * QUIET_GAP_NS : BACK_OFF_NS);
    }
    return unused;
}

int32_t channels_open(void)
{
    channels.closing = false;
    channels.buffer = malloc(FRAMING_MAX_RECORD + READ_SIZE);
    int error = channels.buffer ? thread_start(&channels.poller, "ge_prof_poller", run_poller, NULL)
                                : ENOMEM;
    if (!error)
        return MSPROF_OK;
    free(channels.buffer);
    return faults_fail(MSPROF_FAILED, "cannot start its thread: %s", strerror(error));
}

void channels_abandon(void)
{
    channels.closing = true;
    wakeup_signal(&channels.changed);
}

void channels_close(void)
{
    channels_abandon();
    pthread_join(channels.poller, NULL);
    free(channels.buffer);
}

/* The table changes only under the life-cycle lock too, so its holder may look without `lock`. */
static struct channel *running(uint32_t device, uint32_t id)
{
    struct channel **slot = find(device, id);
    return slot ? *slot : NULL;
}

int32_t channels_acquire(const struct driver_device *device, uint32_t id)
{
    struct channel *channel = running(device->id, id);
    if (channel) {
        channel->users++;
        return MSPROF_OK;
    }
    const char *name = id == CHANNEL_TASK_LOG ? "stars_soc" : "ts_track";
    int stream = channels.count < MAX_CHANNELS ? define_stream(device->id, name, true) : -1;
    if (stream < 0 || !(channel = calloc(1, sizeof *channel)))
        return faults_fail(MSPROF_FAILED, "there is no room for device %u's channels", device->id);
    int32_t result = driver_start(device, id);
    if (result) {
        free(channel);
        return result;
    }
    *channel = (struct channel){
        device->id, id, 1, {.stream = (uint16_t)stream}, 0, clock_raw_ns(), device->counter_mhz};
    channel->framing.record_size = id == CHANNEL_TASK_LOG ? device->log_record_size : 0;
    HOLD(&channels.lock);
    if (history_is_on())
        anchor_locked(channel);
    channels.running[channels.count++] = channel;
    wakeup_signal(&channels.changed);
    return MSPROF_OK;
}

/* Reads until the channel is dry, and what the flush made ready has come or is overdue. */
static int32_t flush(struct channel *channel)
{
    uint32_t ready;
    uint64_t before = channel->bytes_read;
    int32_t result = driver_flush(channel->device, channel->id, &ready);
    for (uint64_t began = clock_raw_ns(), waited = 0; waited < DRAIN_LIMIT_NS;
         waited = clock_raw_ns() - began) {
        if (read_once(channel) > 0)
            continue;
        if (channel->bytes_read - before >= ready || waited > FLUSH_WAIT_NS)
            break;
        clock_sleep_ns(QUIET_GAP_NS);
    }
    return result;
}

int32_t channels_flush(uint32_t device, uint32_t id)
{
    struct channel *channel = running(device, id);
    return channel ? flush(channel) : MSPROF_OK;
}

/* The channel stays in the table through its stop, so that the poller takes its last bytes. */
int32_t channels_release(uint32_t device, uint32_t id)
{
    struct channel *channel = running(device, id);
    if (!channel || --channel->users)
        return MSPROF_OK;
    lock_take(&channels.lock);
    anchor_locked(channel); /* which also tells the reader how far the log is whole */
    lock_release(&channels.lock);
    int32_t flushed = flush(channel), stopped = driver_stop(device, id);
    if (stopped) /* it may have been a passing fault, and nobody else will stop the channel */
        driver_stop(device, id);
    HOLD(&channels.lock);
    framing_finish(&channel->framing);
    struct channel **slot = find(device, id);
    *slot = channels.running[--channels.count];
    free(channel);
    return first_of(flushed, stopped);
}

void channels_forget(void)
{
    pthread_mutex_init(&channels.lock, NULL);
    channels.count = 0;
}
