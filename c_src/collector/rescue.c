#include "collector/rescue.h"

#include "collector/drain.h"
#include "collector/ledger.h"

#include <errno.h>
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
static bool drain_all(const struct ring_file *ring, int folder)
{
    struct slices *slices = malloc(sizeof *slices);
    if (!slices)
        return false;
    slices_open(slices, ring->header, folder, UINT64_MAX);
    while (!slices->error && drain_copy(ring, slices).copied && !slices->error)
        drain_commit(ring);
    bool drained = !slices->error;
    bool deleted = slices->error == ENOENT;
    slices_close(slices, drained);
    free(slices);
    return deleted || (drained && ledger_write(folder, ring, LEDGER_RESCUED) == 0);
}

static bool rescue(struct ring_file *ring)
{
    const RingHeader *header = ring->header;
    if (!memchr(header->folder, '\0', sizeof header->folder) || !names_stay_inside(header))
        return true;
    int folder = open(header->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno == ENOENT || errno == ENOTDIR;
    bool finished = drain_all(ring, folder);
    close(folder);
    return finished;
}

void rescue_orphans(void)
{
    ring_file_each_orphan(rescue);
}
