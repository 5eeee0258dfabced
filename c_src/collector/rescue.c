#include "collector/rescue.h"

#include "collector/drain.h"
#include "collector/ledger.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool names_stay_inside(const RingHeader *header)
{
    for (uint32_t stream = 0; stream < header->stream_count && stream < RING_STREAMS; stream++) {
        const char *name = header->streams[stream].name;
        if (!memchr(name, '\0', sizeof header->streams->name) || *name == '/' || strstr(name, ".."))
            return false;
    }
    return true;
}

/* A batch that the disk refuses is not committed, so its records wait for a later try. */
static bool drain_all(const struct ring_file *ring, struct slices *slices)
{
    while (!slices->error && drain_copy(ring, slices, NULL).copied && !slices->error)
        drain_commit(ring);
    return !slices->error;
}

static enum rescue rescue(const struct shared_file *orphan)
{
    struct ring_file file, *ring = &file;
    if (!ring_file_adopt(ring, orphan))
        return RESCUE_NOT_KNOWN;
    const char *folder = ring->header->folder;
    if (!memchr(folder, '\0', sizeof ring->header->folder) || !names_stay_inside(ring->header))
        return RESCUE_DONE;
    struct slices *slices =
        faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0 ? malloc(sizeof *slices) : NULL;
    if (!slices)
        return RESCUE_LATER;
    slices_open(slices, ring->header, folder, UINT64_MAX);
    bool drained = drain_all(ring, slices);
    bool done = drained && ledger_write(folder_fd(&slices->folder), ring, LEDGER_RESCUED) == 0;
    slices_close(slices, drained);
    free(slices);
    return done ? RESCUE_DONE : RESCUE_LATER;
}

void rescue_orphans(void)
{
    shared_file_each_orphan(RING_FILE_PREFIX, rescue);
}
