#include "collector/ring_file.h"

#include <stdio.h>
#include <string.h>

#define RING_SIZE (RING_HEADER_SIZE + (size_t)RING_BLOCKS * RING_BLOCK_SIZE)

_Static_assert(sizeof(RingHeader) <= RING_HEADER_SIZE, "the header fits its place");
_Static_assert(sizeof(RingBlock) == RING_BLOCK_SIZE, "blocks have no padding");

static struct ring_file ring_in(struct shared_file shared)
{
    return (struct ring_file){shared.memory,
                              (RingBlock *)((char *)shared.memory + RING_HEADER_SIZE), shared};
}

int ring_file_create(struct ring_file *file, const char *folder, int *shm_error)
{
    struct shared_file shared;
    int error =
        shared_file_create(&shared, RING_FILE_PREFIX, NULL, RING_SIZE, RING_SIZE, shm_error);
    if (error)
        return error;
    memset(shared.memory, 0, RING_SIZE); /* so that no record waits for a page */
    *file = ring_in(shared);
    (void)snprintf(file->header->folder, sizeof file->header->folder, "%s", folder);
    file->header->version = RING_VERSION;
    __atomic_store_n(&file->header->magic, RING_MAGIC, __ATOMIC_RELEASE);
    return 0;
}

bool ring_file_adopt(struct ring_file *file, const struct shared_file *orphan)
{
    if (orphan->room != RING_SIZE)
        return false;
    *file = ring_in(*orphan);
    uint32_t version = file->header->version;
    return file->header->magic == RING_MAGIC && version >= 1 && version <= RING_VERSION;
}
