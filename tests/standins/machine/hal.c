/* libascend_hal.so: devices whose channels give what was fed to them, in pieces of random size. */
#include "machine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROOM = 1 << 20, BUSY = 7, WRONG_STATE = 30, STOPPED_ALREADY = -4 };

struct channel {
    bool running, stopping, occupied;
    size_t fed, taken;
    char bytes[ROOM];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct channel channels[MACHINE_DEVICES][2];
static struct machine_facts facts = {2, 5, 0, 0, 50000, 0, 997, 100};
static uint64_t facts_set_ns;
static unsigned seed = 1, wakeups;
static atomic_int polls_and_reads, starts, lost_bytes;

static struct channel *enter(uint32_t device, uint32_t channel)
{
    pthread_mutex_lock(&lock);
    return &channels[device][channel == TASK_LOG];
}

static int leave(int result)
{
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return result;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t readable(const struct channel *channel)
{
    size_t held = channel->fed - channel->taken;
    return channel->stopping ? held : held - least(held, (size_t)facts.late_bytes);
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t ticks(int64_t first, int64_t khz)
{
    return (uint64_t)first + (uint64_t)((double)(now_ns() - facts_set_ns) * (double)khz / 1e6);
}

void machine_set(const struct machine_facts *new_facts)
{
    facts = *new_facts;
    facts_set_ns = now_ns();
}

uint64_t machine_host_clock(bool in_ticks)
{
    return in_ticks ? ticks(facts.host_ticks, facts.host_khz) : now_ns();
}

uint64_t machine_device_clock(void)
{
    return ticks(facts.device_ticks, facts.device_khz);
}

bool machine_feed(uint32_t device, uint32_t id, const void *data, size_t size)
{
    struct channel *channel = enter(device, id);
    for (const char *at = data; size && channel->running && !channel->stopping;) {
        size_t place = channel->fed % ROOM;
        size_t piece = least(least(size, ROOM - place), ROOM - (channel->fed - channel->taken));
        memcpy(channel->bytes + place, at, piece);
        channel->fed += piece, at += piece, size -= piece;
        pthread_cond_broadcast(&changed);
        if (!piece)
            pthread_cond_wait(&changed, &lock);
    }
    return leave(size == 0);
}

bool machine_is_running(uint32_t device, uint32_t channel)
{
    return leave(enter(device, channel)->running);
}

int machine_channels(void)
{
    int count = 0;
    for (uint32_t device = 0; device < MACHINE_DEVICES; device++)
        count += machine_is_running(device, SCHEDULER) + machine_is_running(device, TASK_LOG);
    return count;
}

int machine_polls_and_reads(void)
{
    return polls_and_reads;
}

void machine_occupy(uint32_t device)
{
    enter(device, SCHEDULER)->occupied = channels[device][1].occupied = true;
    leave(0);
}

int machine_starts(void)
{
    return starts;
}

int machine_lost_bytes(void)
{
    return lost_bytes;
}

EXPORT int drvGetDevNum(uint32_t *count)
{
    MAY_FAIL();
    *count = (uint32_t)facts.online;
    return 0;
}

EXPORT int drvGetDevIDs(uint32_t *ids, uint32_t capacity)
{
    MAY_FAIL();
    for (uint32_t id = 0; id < capacity; id++)
        ids[id] = id;
    return 0;
}

EXPORT int halGetAPIVersion(int32_t *version)
{
    MAY_FAIL();
    *version = 0x072316;
    return 0;
}

EXPORT int halGetDeviceInfo(uint32_t device, int32_t module, int32_t item, int64_t *value)
{
    MAY_FAIL();
    const int64_t items[] = {[1] = facts.chip << 8,
                             [3] = module == 4 ? 20 : 40,
                             [4] = 1800,
                             [13] = (int64_t)machine_device_clock(),
                             [14] = (int64_t)now_ns(),
                             [24] = facts.host_khz,
                             [25] = facts.device_khz};
    if (device >= facts.online || (module == 0) == (item == 3 || item == 4) || item > 25)
        return 1;
    *value = items[item];
    return 0;
}

EXPORT int prof_drv_get_channels(uint32_t device, uint32_t *words)
{
    MAY_FAIL();
    words[1] = 2; /* then ten words for each, which end with its id */
    words[11] = SCHEDULER;
    words[21] = TASK_LOG;
    return device < facts.online ? 0 : -1;
}

static struct timespec in_seconds(int seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return deadline;
}

static int count_running(void)
{
    int running = 0;
    for (uint32_t i = 0; i < 2 * MACHINE_DEVICES; i++)
        running += channels[i / 2][i % 2].running;
    return running;
}

EXPORT int prof_drv_start(uint32_t device, uint32_t id, const void *settings)
{
    starts++;
    MAY_FAIL();
    struct channel *channel = enter(device, id);
    if (channel->running || channel->occupied || !settings)
        return leave(channel->occupied ? BUSY : WRONG_STATE);
    channel->running = true;
    channel->fed = channel->taken = 0;
    return leave(0);
}

/* The device gives its last bytes. Another thread then has a second to read them, and no more. */
EXPORT int prof_stop(uint32_t device, uint32_t id)
{
    MAY_FAIL();
    struct channel *channel = enter(device, id);
    if (!channel->running || channel->stopping)
        return leave(WRONG_STATE);
    channel->stopping = true;
    pthread_cond_broadcast(&changed);
    struct timespec deadline = in_seconds(1);
    while (readable(channel) && pthread_cond_timedwait(&changed, &lock, &deadline) == 0) {
    }
    lost_bytes += (int)readable(channel);
    channel->running = channel->stopping = false;
    wakeups += !count_running();
    return leave(0);
}

EXPORT int halProfDataFlush(uint32_t device, uint32_t id, uint32_t *ready)
{
    MAY_FAIL();
    const struct channel *channel = enter(device, id);
    *ready = (uint32_t)readable(channel);
    return leave(channel->running ? 0 : STOPPED_ALREADY);
}

EXPORT int prof_channel_read(uint32_t device, uint32_t id, char *buffer, uint32_t size)
{
    polls_and_reads++;
    MAY_FAIL();
    struct channel *channel = enter(device, id);
    if (!channel->running)
        return leave(STOPPED_ALREADY);
    size_t place = channel->taken % ROOM;
    size_t piece = least(1 + (size_t)rand_r(&seed) % (size_t)facts.largest_piece, size);
    piece = least(piece, least(readable(channel), ROOM - place));
    memcpy(buffer, channel->bytes + place, piece);
    channel->taken += piece;
    return leave((int)piece);
}

/* It sleeps until there is data, the last channel stops, or its time is up. */
EXPORT int prof_channel_poll(uint32_t (*ready)[2], int capacity, int timeout_s)
{
    polls_and_reads++;
    MAY_FAIL();
    struct timespec deadline = in_seconds(timeout_s < 1 || timeout_s > 5 ? 5 : timeout_s);
    pthread_mutex_lock(&lock);
    int count = count_running() ? 0 : STOPPED_ALREADY;
    for (unsigned before = wakeups; !count && wakeups == before;) {
        for (uint32_t i = 0; i < 2 * MACHINE_DEVICES && count < capacity; i++) {
            const struct channel *channel = &channels[i / 2][i % 2];
            if (channel->running && readable(channel)) {
                ready[count][0] = i / 2;
                ready[count++][1] = i % 2 ? TASK_LOG : SCHEDULER;
            }
        }
        if (!count && pthread_cond_timedwait(&changed, &lock, &deadline))
            break;
    }
    return leave(count);
}
