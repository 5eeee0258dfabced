/* The memory behind a ring. */
#ifndef GE_PROF_RING_FILE_H
#define GE_PROF_RING_FILE_H

#include "collector/ring_layout.h"
#include "posix/shared_file.h"

#include <stdbool.h>
#include <stddef.h>

struct ring_file {
    RingHeader *header;
    size_t block_size;
    struct shared_file shared;
};

#define RING_FILE_PREFIX "ge_prof_ring_"

/* As shared_file_create. */
int ring_file_create(struct ring_file *file, const char *folder, bool is_long, int *shm_error);

/* Returns false if the orphan is no ring of a released version. */
bool ring_file_adopt(struct ring_file *file, const struct shared_file *orphan);

static inline RingBlock *ring_block(const struct ring_file *file, unsigned index)
{
    return (RingBlock *)((char *)file->header + RING_HEADER_SIZE + index * file->block_size);
}

static inline size_t ring_entry_span(size_t size)
{
    return sizeof(RingEntry) + (size + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
}

#endif
