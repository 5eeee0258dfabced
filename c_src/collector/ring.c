/* Threads append through lanes. A lane is a flag and the block being filled. A thread keeps to
 * one lane and moves on when it finds it taken, so busy threads spread out and never wait for one
 * another, while any number of threads costs no memory and needs no clean-up when they end. */
#include "collector/ring.h"

#include "collector/faults.h"
#include "collector/streams.h"
#include "core/base/clocks.h"
#include "posix/threads.h"

#include <sched.h>
#include <string.h>

enum {
    LANES = RING_BLOCKS / 2, /* idle lanes keep their blocks; half must stay in circulation */
    WORD_BITS = 64,
    BLOCKS_PER_WAKE = 16,
    PREFETCH_DISTANCE = 1024,
    PREFETCH_STEP = 64,
};

struct lane {
    _Alignas(CACHE_LINE) atomic_bool taken;
    RingBlock *block;
    uint64_t state;
};

/* Holding any lane keeps `file` mapped: ring_close clears `open`, then passes through each lane.
 * `publish_lock` is taken with a lane held, and guards the header's stream table. */
static struct {
    struct lane lanes[LANES];
    _Alignas(CACHE_LINE) atomic_bool open;
    _Atomic uint32_t published;
    struct ring_file file;
    pthread_mutex_t publish_lock;
    _Alignas(CACHE_LINE) _Atomic uint64_t free_blocks[RING_BLOCKS / WORD_BITS];
    _Atomic uint32_t sequence;
    _Atomic uint32_t stalled_until; /* the value of `progress` that ends a stall */
    wakeup work, progress;
} ring = {.publish_lock = PTHREAD_MUTEX_INITIALIZER};

static FAST_THREAD_LOCAL unsigned own_lane;

static inline struct lane *lane_take(void)
{
    for (unsigned tries = 1;; tries++) {
        struct lane *lane = &ring.lanes[own_lane];
        if (!atomic_exchange_explicit(&lane->taken, true, memory_order_acquire))
            return lane;
        own_lane = (own_lane + 1) % LANES;
        if (tries % LANES == 0)
            sched_yield();
    }
}

static inline void lane_leave(struct lane *lane)
{
    atomic_store_explicit(&lane->taken, false, memory_order_release);
}

static inline void prefetch_for_writing(const uint8_t *address)
{
#ifdef __x86_64__ /* the compiler would ask only to read, unless it were told the CPU */
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static RingBlock *take_free_block(void)
{
    for (unsigned word = 0; word < RING_BLOCKS / WORD_BITS; word++) {
        uint64_t bits = atomic_load(&ring.free_blocks[word]);
        while (bits)
            if (atomic_compare_exchange_weak(&ring.free_blocks[word], &bits, bits & (bits - 1)))
                return ring_block(&ring.file, word * WORD_BITS + (unsigned)__builtin_ctzll(bits));
    }
    return NULL;
}

__attribute__((noinline)) static bool change_block(struct lane *lane)
{
    if (lane->block)
        __atomic_store_n(&lane->block->state, lane->state | RING_SEALED, __ATOMIC_RELEASE);
    lane->block = take_free_block();
    if (!lane->block)
        return false;
    uint32_t sequence = atomic_fetch_add(&ring.sequence, 1) + 1;
    lane->state = (uint64_t)sequence << 32;
    if (sequence % BLOCKS_PER_WAKE == 0)
        ring_wake_writer();
    return true;
}

/* A reader of the ring alone must be able to tell where each entry belongs. */
__attribute__((noinline)) static void publish_streams(uint32_t count)
{
    HOLD(&ring.publish_lock);
    RingHeader *header = ring.file.header;
    for (uint32_t stream = ring.published; stream < count; stream++) {
        header->streams[stream] = *streams_definition(stream);
        __atomic_store_n(&header->stream_count, stream + 1, __ATOMIC_RELEASE);
        ring.published = stream + 1;
    }
}

static inline enum ring_result append_to_lane(struct lane *lane, RingEntry entry, const void *data)
{
    if (!atomic_load_explicit(&ring.open, memory_order_acquire))
        return RING_CLOSED;
    if (entry.stream >= atomic_load_explicit(&ring.published, memory_order_acquire))
        publish_streams(entry.stream + 1u);
    size_t span = ring_entry_span(entry.size);
    bool fits =
        lane->block && (uint32_t)lane->state + span <= ring.file.block_size - sizeof(RingBlock);
    if (!fits && !change_block(lane))
        return RING_FULL;
    uint8_t *place = lane->block->entries + (uint32_t)lane->state;
    /* The writer's core read these lines last. Fetched on demand, they would stall the caller's
     * next atomic operation for as long as all the rest takes. */
    for (size_t ahead = 0; ahead < span && ahead < PREFETCH_DISTANCE; ahead += PREFETCH_STEP)
        prefetch_for_writing(place + PREFETCH_DISTANCE + ahead);
    memcpy(place, &entry, sizeof entry);
    memcpy(place + sizeof entry, data, entry.size);
    lane->state += span;
    __atomic_store_n(&lane->block->state, lane->state, __ATOMIC_RELEASE);
    return RING_STORED;
}

enum ring_result ring_try_append(RingEntry entry, const void *data)
{
    struct lane *lane = lane_take();
    enum ring_result result = append_to_lane(lane, entry, data);
    lane_leave(lane);
    return result;
}

void ring_count_refused(uint64_t records)
{
    struct lane *lane = lane_take();
    if (ring.open)
        __atomic_fetch_add(&ring.file.header->refused, records, __ATOMIC_RELAXED);
    lane_leave(lane);
    faults_count(records);
}

/* Returns false if the writer is stalled, or if it moves and others keep taking the room. */
static bool wait_for_progress(uint32_t seen, uint64_t *last_chance)
{
    if (ring.stalled_until == seen + 1)
        return false;
    ring_wake_writer();
    uint64_t now = clock_raw_ns(), deadline = now + RING_WAIT_MS * NS_PER_MS;
    if (!*last_chance)
        *last_chance = now + (RING_LONGEST_WAIT_MS - RING_WAIT_MS) * NS_PER_MS;
    if (now <= *last_chance) {
        for (; ring.progress == seen && now < deadline; now = clock_raw_ns())
            wakeup_wait(&ring.progress, seen, deadline - now);
        if (ring.progress != seen)
            return true;
        ring.stalled_until = seen + 1;
    }
    faults_report(DISK_IS_SLOW, "the disk is not keeping up; records are dropped until it does");
    return false;
}

enum ring_result ring_append(RingEntry entry, const void *data)
{
    enum ring_result result = ring_try_append(entry, data);
    for (uint64_t last_chance = 0; result == RING_FULL;) {
        uint32_t seen = ring.progress;
        result = ring_try_append(entry, data);
        if (result == RING_FULL && !wait_for_progress(seen, &last_chance)) {
            ring_count_refused(entry.records);
            break;
        }
    }
    return result;
}

void ring_open(const struct ring_file *file)
{
    ring.file = *file;
    ring.published = 0;
    ring.sequence = 0;
    for (unsigned word = 0; word < RING_BLOCKS / WORD_BITS; word++)
        ring.free_blocks[word] = UINT64_MAX;
    ring.open = true;
}

void ring_close(void)
{
    ring.open = false;
    for (struct lane *lane = ring.lanes; lane < ring.lanes + LANES; lane++) {
        while (atomic_exchange(&lane->taken, true))
            clock_sleep_ns(NS_PER_US);
        lane->block = NULL;
        lane_leave(lane);
    }
    ring_wake_appenders();
}

void ring_forget(void)
{
    memset(&ring, 0, sizeof ring);
    pthread_mutex_init(&ring.publish_lock, NULL);
}

uint32_t ring_work_ticket(void)
{
    return ring.work;
}

void ring_wait_for_work(uint32_t ticket, uint64_t timeout_ns)
{
    wakeup_wait(&ring.work, ticket, timeout_ns);
}

void ring_wake_writer(void)
{
    wakeup_signal(&ring.work);
}

void ring_free_block(unsigned block)
{
    atomic_fetch_or(&ring.free_blocks[block / WORD_BITS], 1ull << block % WORD_BITS);
}

void ring_wake_appenders(void)
{
    wakeup_signal(&ring.progress);
}
