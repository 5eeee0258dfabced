#include "collector/drain.h"

#include "collector/ring.h"

#include <stdlib.h>
#include <string.h>

struct fresh_block {
    uint64_t state;
    unsigned index;
};

static uint32_t sequence_of(uint64_t state)
{
    return (uint32_t)(state >> 32);
}

static int older_first(const void *left, const void *right)
{
    const struct fresh_block *a = left, *b = right;
    return (int32_t)(sequence_of(a->state) - sequence_of(b->state)); /* right across a wrap */
}

/* An orphaned ring is a file that anything may have damaged, so nothing in it is trusted. */
static void copy_entries(const RingBlock *block, size_t at, size_t end, struct slices *slices,
                         const struct sieve *sieve)
{
    const RingHeader *header = slices->header;
    uint32_t streams = __atomic_load_n(&header->stream_count, __ATOMIC_ACQUIRE);
    if (streams > RING_STREAMS)
        return;
    while (at + sizeof(RingEntry) <= end) {
        RingEntry entry;
        memcpy(&entry, block->entries + at, sizeof entry);
        size_t span = ring_entry_span(entry.size);
        if (at + span > end || entry.stream >= streams || entry.size > RING_MAX_ENTRY ||
            header->streams[entry.stream].record_size > RING_MAX_ENTRY)
            return;
        const void *data = block->entries + at + sizeof entry;
        if (!sieve || sieve->keeps(slices, entry, data))
            slices_add(slices, entry, data);
        at += span;
    }
}

struct drain_batch drain_copy(const struct ring_file *ring, struct slices *slices,
                              const struct sieve *sieve)
{
    RingHeader *header = ring->header;
    const RingCheckpoint *last = &header->checkpoints[header->generation & 1];
    RingCheckpoint *next = &header->checkpoints[~header->generation & 1];
    struct fresh_block fresh[RING_BLOCKS];
    unsigned count = 0;
    uint64_t states[RING_BLOCKS];
    for (unsigned index = 0; index < RING_BLOCKS; index++)
        states[index] = __atomic_load_n(&ring_block(ring, index)->state, __ATOMIC_ACQUIRE);
    if (sieve)
        sieve->hold_back(states, last->copied);
    for (unsigned index = 0; index < RING_BLOCKS; index++)
        if (states[index] != last->copied[index])
            fresh[count++] = (struct fresh_block){states[index], index};
    qsort(fresh, count, sizeof *fresh, older_first);

    struct drain_batch batch = {.copied = count < slices->batch ? count : slices->batch};
    *next = *last;
    for (const struct fresh_block *block = fresh; block < fresh + batch.copied; block++) {
        uint64_t before = last->copied[block->index];
        size_t from =
            sequence_of(before) == sequence_of(block->state) ? before & RING_USED_MASK : 0;
        size_t end = block->state & RING_USED_MASK;
        if (end <= ring->block_size - sizeof(RingBlock))
            copy_entries(ring_block(ring, block->index), from, end, slices, sieve);
        next->copied[block->index] = block->state;
        if (block->state & RING_SEALED)
            batch.emptied[batch.emptied_count++] = block->index;
    }
    if (sieve)
        sieve->end_batch(slices);
    slices_flush(slices, next);
    return batch;
}

void drain_commit(const struct ring_file *ring)
{
    __atomic_fetch_add(&ring->header->generation, 1, __ATOMIC_SEQ_CST);
}
