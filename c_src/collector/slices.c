#include "collector/slices.h"

#include "collector/ring.h"
#include "collector/streams.h"
#include "collector/trouble.h"
#include "posix/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STAGE_SIZE = 512 << 10,
    MAX_SLICE_SIZE = 8 << 20,
    SLICES_PER_LIMIT = 16,
    SLICE_OVERHEAD = 8 << 10,   /* its last block and its .done file */
    FOLDER_OVERHEAD = 64 << 10, /* the text files */
    SLICE_NAME_SIZE = 128,
};
_Static_assert(STAGE_SIZE >= RING_MAX_ENTRY, "any entry can be staged");

struct closed_slice {
    struct closed_slice *newer;
    uint32_t stream;
    RingStreamEnd end;
    uint64_t records;
};

struct slice_name {
    char text[SLICE_NAME_SIZE];
};

static struct slice_name name_of(const struct slices *slices, uint32_t stream, uint32_t slice,
                                 const char *suffix)
{
    struct slice_name name;
    const RingStream *definition = &slices->header->streams[stream];
    (void)snprintf(name.text, sizeof name.text, "%.*s.slice_%u%s", (int)sizeof definition->name,
                   definition->name, slice, suffix);
    return name;
}

static uint32_t stream_count(const struct slices *slices)
{
    uint32_t count = __atomic_load_n(&slices->header->stream_count, __ATOMIC_ACQUIRE);
    return count < RING_STREAMS ? count : RING_STREAMS;
}

static bool remove_slice(const struct slices *slices, uint32_t stream, uint32_t slice)
{
    unlinkat(slices->folder, name_of(slices, stream, slice, ".done").text, 0);
    return unlinkat(slices->folder, name_of(slices, stream, slice, "").text, 0) == 0;
}

static void roll_back(struct slices *slices, uint32_t stream, RingStreamEnd end)
{
    struct slice_writer *writer = &slices->writers[stream];
    for (uint32_t later = end.slice + 1; remove_slice(slices, stream, later);)
        later++;
    writer->end.slice = end.slice;
    struct slice_name name = name_of(slices, stream, end.slice, "");
    struct stat status;
    if (fstatat(slices->folder, name.text, &status, 0) != 0)
        return;
    writer->fd = file_open(slices->folder, name.text, 0);
    writer->end.size = status.st_size < end.size ? (uint32_t)status.st_size : end.size;
    if (writer->fd < 0 || ftruncate(writer->fd, writer->end.size) != 0)
        slices->error = errno;
}

void slices_open(struct slices *slices, RingHeader *header, int folder, uint64_t limit)
{
    uint64_t share = limit / SLICES_PER_LIMIT;
    *slices = (struct slices){
        .header = header,
        .folder = folder,
        .limit = limit,
        .total = FOLDER_OVERHEAD,
        .slice_size = share < MAX_SLICE_SIZE ? (uint32_t)share : MAX_SLICE_SIZE,
    };
    const RingCheckpoint *checkpoint = &header->checkpoints[header->generation & 1];
    slices->unwritten = checkpoint->unwritten;
    for (uint32_t stream = 0; stream < RING_STREAMS; stream++)
        slices->writers[stream].fd = -1;
    for (uint32_t stream = 0; stream < stream_count(slices); stream++)
        roll_back(slices, stream, checkpoint->ends[stream]);
}

static void close_file(struct slice_writer *writer)
{
    int fd = writer->fd;
    writer->fd = -1; /* first, so that a forked child never closes a number that was reused */
    if (fd >= 0)
        close(fd);
}

static void mark_done(const struct slices *slices, uint32_t stream)
{
    RingStreamEnd end = slices->writers[stream].end;
    char text[64];
    (void)snprintf(text, sizeof text, "filesize:%u\n", end.size);
    file_save(slices->folder, name_of(slices, stream, end.slice, ".done").text, text);
}

static void next_slice(struct slices *slices, uint32_t stream)
{
    struct slice_writer *writer = &slices->writers[stream];
    close_file(writer);
    mark_done(slices, stream);
    slices->total += SLICE_OVERHEAD;
    struct closed_slice *closed =
        slices->header->streams[stream].aging ? malloc(sizeof *closed) : NULL;
    if (closed) {
        *closed = (struct closed_slice){NULL, stream, writer->end, writer->records};
        *(slices->oldest ? &slices->newest->newer : &slices->oldest) = closed;
        slices->newest = closed;
    }
    writer->end = (RingStreamEnd){writer->end.slice + 1, 0};
    writer->records = 0;
}

static bool make_room(struct slices *slices, uint64_t size)
{
    while (slices->total + size > slices->limit) {
        struct closed_slice *oldest = slices->oldest;
        if (!oldest)
            return false;
        __atomic_fetch_add(&slices->header->aged_out, oldest->records, __ATOMIC_RELAXED);
        remove_slice(slices, oldest->stream, oldest->end.slice);
        trouble_count(oldest->records);
        trouble_report(TROUBLE_AGING,
                       "the capture has reached its storage_limit of %" PRIu64
                       " MB; its oldest records are being deleted",
                       slices->limit / 1000000);
        slices->total -= oldest->end.size + SLICE_OVERHEAD;
        slices->oldest = oldest->newer;
        free(oldest);
    }
    return true;
}

static int write_staged(struct slices *slices, uint32_t stream)
{
    struct slice_writer *writer = &slices->writers[stream];
    if (writer->end.size && writer->end.size + writer->staged_size > slices->slice_size)
        next_slice(slices, stream);
    if (!make_room(slices, writer->staged_size))
        return EDQUOT;
    if (writer->fd < 0)
        writer->fd =
            file_open(slices->folder, name_of(slices, stream, writer->end.slice, "").text, 0);
    if (writer->fd < 0)
        return errno;
    /* A stream that has filled one slice is a busy one. Reserving the next at once, rather than
     * block by block, saves ext4 a quarter of its time. */
    if (!writer->end.size && writer->end.slice && slices->header->streams[stream].aging &&
        slices->slice_size > STAGE_SIZE && make_room(slices, slices->slice_size))
        fallocate(writer->fd, FALLOC_FL_KEEP_SIZE, 0, slices->slice_size - STAGE_SIZE);
    int error = file_append(writer->fd, writer->end.size, writer->staged, writer->staged_size);
    if (error)
        return error;
    writer->end.size += writer->staged_size;
    writer->records += writer->staged_records;
    slices->total += writer->staged_size;
    return 0;
}

static void lose(struct slices *slices, uint32_t stream, uint32_t records, int error)
{
    slices->error = error;
    slices->unwritten += records;
    slices->names_lost |= stream == STREAM_HASHES || stream == STREAM_TYPES;
}

static void flush_stream(struct slices *slices, uint32_t stream)
{
    struct slice_writer *writer = &slices->writers[stream];
    int error = writer->staged_size ? write_staged(slices, stream) : 0;
    if (error)
        lose(slices, stream, writer->staged_records, error);
    writer->staged_size = writer->staged_records = 0;
}

void slices_add(struct slices *slices, RingEntry entry, const void *data)
{
    struct slice_writer *writer = &slices->writers[entry.stream];
    uint32_t record_size = slices->header->streams[entry.stream].record_size;
    uint32_t size = record_size > entry.size ? record_size : entry.size;
    if (!writer->staged)
        writer->staged = malloc(STAGE_SIZE);
    if (!writer->staged) {
        lose(slices, entry.stream, entry.records, ENOMEM);
        return;
    }
    if (writer->staged_size + size > STAGE_SIZE)
        flush_stream(slices, entry.stream);
    char *place = writer->staged + writer->staged_size;
    memcpy(place, data, entry.size);
    memset(place + entry.size, 0, size - entry.size);
    writer->staged_size += size;
    writer->staged_records += entry.records;
}

void slices_flush(struct slices *slices, RingCheckpoint *checkpoint)
{
    for (uint32_t stream = 0; stream < stream_count(slices); stream++) {
        flush_stream(slices, stream);
        checkpoint->ends[stream] = slices->writers[stream].end;
    }
    checkpoint->unwritten = slices->unwritten;
}

void slices_close(struct slices *slices, bool finished)
{
    for (uint32_t stream = 0; stream < RING_STREAMS; stream++) {
        struct slice_writer *writer = &slices->writers[stream];
        /* Truncating gives back what was reserved and not used. */
        if (finished && writer->fd >= 0 && ftruncate(writer->fd, writer->end.size) == 0)
            mark_done(slices, stream);
        close_file(writer);
        free(writer->staged);
    }
    for (struct closed_slice *closed; (closed = slices->oldest); free(closed))
        slices->oldest = closed->newer;
}

void slices_forget(struct slices *slices)
{
    for (uint32_t stream = 0; stream < RING_STREAMS; stream++)
        close_file(&slices->writers[stream]);
}
