/* The memory behind a ring: a locked file in /dev/shm where that can be had. */
#ifndef GE_PROF_RING_FILE_H
#define GE_PROF_RING_FILE_H

#include "collector/ring_layout.h"

#include <stdbool.h>
#include <stddef.h>

struct ring_file {
    RingHeader *header;
    RingBlock *blocks;
    int fd;        /* holds the lock that shows the owner alive; -1 for ordinary memory */
    char name[64]; /* in /dev/shm; empty for ordinary memory */
};

/* Returns 0 or an errno value. Where it falls back to ordinary memory, *shm_error says why. */
int ring_file_create(struct ring_file *file, const char *folder, int *shm_error);

/* Calls `rescue` on each ring of this user whose process has died, and deletes the ring if it
 * returns true. */
void ring_file_each_orphan(bool (*rescue)(struct ring_file *file));

void ring_file_delete(struct ring_file *file);

/* In a forked child, which has the descriptor and not the mapping. */
void ring_file_forget(struct ring_file *file);

static inline size_t ring_entry_span(size_t size)
{
    return sizeof(RingEntry) + (size + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
}

#endif
