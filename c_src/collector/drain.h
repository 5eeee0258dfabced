/* Moves entries from a ring to its slices, so that a kill at any moment loses and repeats none. */
#ifndef GE_PROF_DRAIN_H
#define GE_PROF_DRAIN_H

#include "collector/ring_file.h"
#include "collector/slices.h"

struct drain_batch {
    unsigned copied; /* blocks that had something new */
    unsigned emptied_count;
    unsigned emptied[SLICES_MAX_BATCH]; /* blocks that may be reused once the batch is committed */
};

/* For a capture that holds its records back, and writes only some. The writer calls these. */
struct sieve {
    /* Lowers each block's state to where it may be copied now, given where it has been. */
    void (*hold_back)(uint64_t states[RING_BLOCKS], const uint64_t copied[RING_BLOCKS]);
    bool (*keeps)(struct slices *slices, RingEntry entry, const void *data);
    void (*end_batch)(struct slices *slices);
};

/* Writes what is new in one batch of blocks, oldest first, and prepares a checkpoint. `sieve` may
 * be NULL. */
struct drain_batch drain_copy(const struct ring_file *ring, struct slices *slices,
                              const struct sieve *sieve);

/* Puts that checkpoint in force. */
void drain_commit(const struct ring_file *ring);

#endif
