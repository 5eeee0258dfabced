/* libascend_hal.so: devices whose channels give what was fed to them, in pieces of random size. */
#include "machine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROOM = 1 << 20, STARTED_ALREADY = -3, STOPPED_ALREADY = -4 };

struct channel {
    bool running;
    int empty_reads; /* after a stop, before the late bytes show */
    size_t fed, taken;
    char bytes[ROOM];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct channel channels[MACHINE_DEVICES][2];
static struct machine_facts facts = {2, 5, 0, 0, 50000, 0, 997, 100};
static uint64_t facts_set_ns;
static unsigned seed = 1, stops;
static atomic_int polls_and_reads;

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
    return channel->running ? held - least(held, (size_t)facts.late_bytes) : held;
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
    for (const char *at = data; size && channel->running;) {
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

EXPORT int prof_drv_start(uint32_t device, uint32_t id, const void *settings)
{
    MAY_FAIL();
    struct channel *channel = enter(device, id);
    if (channel->running || !settings)
        return leave(STARTED_ALREADY);
    channel->running = true;
    channel->fed = channel->taken = 0;
    channel->empty_reads = 0;
    return leave(0);
}

EXPORT int prof_stop(uint32_t device, uint32_t id)
{
    MAY_FAIL();
    struct channel *channel = enter(device, id);
    if (!channel->running)
        return leave(STOPPED_ALREADY);
    channel->running = false;
    channel->empty_reads = 1;
    stops++;
    return leave(0);
}

EXPORT int halProfDataFlush(uint32_t device, uint32_t id, uint32_t *ready)
{
    MAY_FAIL();
    *ready = (uint32_t)readable(enter(device, id));
    return leave(0);
}

EXPORT int prof_channel_read(uint32_t device, uint32_t id, char *buffer, uint32_t size)
{
    polls_and_reads++;
    MAY_FAIL();
    struct channel *channel = enter(device, id);
    if (channel->empty_reads && channel->empty_reads--)
        return leave(0);
    size_t place = channel->taken % ROOM;
    size_t piece = least(1 + (size_t)rand_r(&seed) % (size_t)facts.largest_piece, size);
    piece = least(piece, least(readable(channel), ROOM - place));
    memcpy(buffer, channel->bytes + place, piece);
    channel->taken += piece;
    return leave((int)piece);
}

/* As the driver's does, it sleeps until there is data, a channel stops, or its time is up. */
EXPORT int prof_channel_poll(uint32_t (*ready)[2], int capacity, int timeout_s)
{
    polls_and_reads++;
    MAY_FAIL();
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += timeout_s;
    int count = 0;
    pthread_mutex_lock(&lock);
    for (unsigned stops_before = stops; stops == stops_before;) {
        int running = 0;
        for (uint32_t i = 0; i < 2 * MACHINE_DEVICES && count < capacity; i++) {
            const struct channel *channel = &channels[i / 2][i % 2];
            running += channel->running;
            if (channel->running && readable(channel)) {
                ready[count][0] = i / 2;
                ready[count++][1] = i % 2 ? TASK_LOG : SCHEDULER;
            }
        }
        if (count || !running || pthread_cond_timedwait(&changed, &lock, &deadline))
            break;
    }
    return leave(count);
}
