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

/* Writes what is new in one batch of blocks, oldest first, and prepares a checkpoint. */
struct drain_batch drain_copy(const struct ring_file *ring, struct slices *slices);

/* Puts that checkpoint in force. */
void drain_commit(const struct ring_file *ring);

#endif
