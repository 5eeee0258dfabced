#include "collector/ledger.h"

#include "posix/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { CAPTURE_FORMAT = 1, LEDGER_SIZE = 256 };

struct losses {
    uint64_t refused, unwritten, aged_out;
};

static struct losses losses_of(const RingHeader *header)
{
    return (struct losses){__atomic_load_n(&header->refused, __ATOMIC_RELAXED),
                           header->checkpoints[header->generation & 1].unwritten, header->aged_out};
}

/* By this a reader knows that a stream's last slices are missing. */
static uint64_t slices_begun(const RingHeader *header)
{
    const RingStreamEnd *ends = header->checkpoints[header->generation & 1].ends;
    uint64_t count = 0;
    for (int stream = 0; stream < RING_STREAMS; stream++)
        count += ends[stream].slice + (ends[stream].size > 0);
    return count;
}

uint64_t ledger_dropped(const struct ring_file *ring)
{
    struct losses losses = losses_of(ring->header);
    return losses.refused + losses.unwritten + losses.aged_out;
}

int ledger_write(int folder, const struct ring_file *ring, enum ledger_state state)
{
    static const char *const states[] = {"open", "closed", "rescued"};
    struct losses losses = losses_of(ring->header);
    char text[LEDGER_SIZE];
    (void)snprintf(text, sizeof text,
                   "{\"format\":%d,\"state\":\"%s\",\"ring\":\"%s\",\"refused\":%" PRIu64
                   ",\"unwritten\":%" PRIu64 ",\"aged_out\":%" PRIu64 ",\"slices\":%" PRIu64 "%s}",
                   CAPTURE_FORMAT, states[state], state == LEDGER_OPEN ? ring->shared.name : "",
                   losses.refused, losses.unwritten, losses.aged_out, slices_begun(ring->header),
                   ring->header->version == RING_LONG_VERSION ? ",\"history\":true" : "");
    size_t length = strlen(text);
    memset(text + length, ' ', sizeof text - length);
    text[sizeof text - 1] = '\n';

    struct descriptor file;
    int fd = file_open(&file, folder, "host/ge_prof.json", 0);
    if (fd < 0)
        return errno;
    int error = file_write_at(fd, 0, text, sizeof text);
    descriptor_close(&file);
    return error;
}
