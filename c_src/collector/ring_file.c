#include "collector/ring_file.h"

#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(RingHeader) <= RING_HEADER_SIZE, "the header fits its place");

static size_t block_size(bool is_long)
{
    return is_long ? RING_LONG_BLOCK_SIZE : RING_BLOCK_SIZE;
}

static size_t ring_size(bool is_long)
{
    return RING_HEADER_SIZE + RING_BLOCKS * block_size(is_long);
}

int ring_file_create(struct ring_file *file, const char *folder, bool is_long, int *shm_error)
{
    struct shared_file shared;
    size_t size = ring_size(is_long);
    int error = shared_file_create(&shared, RING_FILE_PREFIX, NULL, size, size, shm_error);
    if (error)
        return error;
    memset(shared.memory, 0, size); /* so that no record waits for a page */
    *file = (struct ring_file){shared.memory, block_size(is_long), shared};
    (void)snprintf(file->header->folder, sizeof file->header->folder, "%s", folder);
    file->header->version = is_long ? RING_LONG_VERSION : RING_VERSION;
    __atomic_store_n(&file->header->magic, RING_MAGIC, __ATOMIC_RELEASE);
    return 0;
}

bool ring_file_adopt(struct ring_file *file, const struct shared_file *orphan)
{
    bool is_long = orphan->room == ring_size(true);
    if (orphan->room != ring_size(is_long))
        return false;
    *file = (struct ring_file){orphan->memory, block_size(is_long), *orphan};
    uint32_t version = file->header->version;
    return file->header->magic == RING_MAGIC &&
           (is_long ? version == RING_LONG_VERSION : version >= 1 && version <= RING_VERSION);
}
