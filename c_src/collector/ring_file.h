/* The memory behind a ring: a locked file in /dev/shm where that can be had. */
#ifndef GE_PROF_RING_FILE_H
#define GE_PROF_RING_FILE_H

#include "collector/ring_layout.h"
#include "posix/descriptor.h"

#include <stdbool.h>
#include <stddef.h>

struct ring_file {
    RingHeader *header;
    RingBlock *blocks;
    struct descriptor descriptor; /* its lock shows the owner alive; the mapping holds it too */
    time_t touched;               /* of an orphan */
    char name[64];                /* in /dev/shm; empty for ordinary memory */
};

/* Returns 0 or an errno value. Where it falls back to ordinary memory, *shm_error says why. */
int ring_file_create(struct ring_file *file, const char *folder, int *shm_error);

/* Keeps the file's time within a minute of now, so that it tells when the process died. */
void ring_file_touch(const struct ring_file *file, time_t *last);

enum rescue { RESCUE_DONE, RESCUE_LATER };

/* Calls `rescue` on each ring of this user whose process has died, and deletes those that are done.
 * Of the others it keeps the newest 8, for 7 days: their folders may be another container's. */
void ring_file_each_orphan(enum rescue (*rescue)(struct ring_file *file));

void ring_file_delete(struct ring_file *file);

/* In a forked child, which has the descriptor and not the mapping. */
void ring_file_forget(struct ring_file *file);

static inline size_t ring_entry_span(size_t size)
{
    return sizeof(RingEntry) + (size + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
}

#endif
