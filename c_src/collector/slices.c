#include "collector/slices.h"

#include "collector/faults.h"
#include "collector/ring.h"
#include "collector/streams.h"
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
    LIMIT_PER_BLOCK = 2 << 20,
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

static bool remove_slice(struct slices *slices, uint32_t stream, uint32_t slice)
{
    unlinkat(folder_fd(&slices->folder), name_of(slices, stream, slice, ".done").text, 0);
    return unlinkat(folder_fd(&slices->folder), name_of(slices, stream, slice, "").text, 0) == 0;
}

/* The open slice's descriptor. It is opened at its first write, and again if the host closes it. */
static int slice_fd(struct slices *slices, uint32_t stream)
{
    struct slice_writer *writer = &slices->writers[stream];
    int fd = descriptor_get(&writer->file), folder = fd < 0 ? folder_fd(&slices->folder) : -1;
    if (folder < 0)
        return fd;
    return descriptor_open(&writer->file, folder,
                           name_of(slices, stream, writer->end.slice, "").text,
                           O_WRONLY | O_NOFOLLOW | (writer->end.size ? 0 : O_CREAT));
}

/* Deletes the slice that the header says is being deleted, and only then counts its records. */
static void finish_aging(struct slices *slices)
{
    RingHeader *header = slices->header;
    if (header->aged_out_next <= header->aged_out || header->aging_stream >= stream_count(slices))
        return;
    remove_slice(slices, header->aging_stream, header->aging_slice);
    __atomic_store_n(&header->aged_out, header->aged_out_next, __ATOMIC_RELEASE);
}

static void roll_back(struct slices *slices, uint32_t stream, RingStreamEnd end)
{
    struct slice_writer *writer = &slices->writers[stream];
    for (uint32_t later = end.slice + 1; remove_slice(slices, stream, later);)
        later++;
    writer->end.slice = end.slice;
    struct slice_name name = name_of(slices, stream, end.slice, "");
    struct stat status;
    if (fstatat(folder_fd(&slices->folder), name.text, &status, 0) != 0)
        return;
    writer->end.size = status.st_size < end.size ? (uint32_t)status.st_size : end.size;
    int fd = slice_fd(slices, stream);
    if (fd < 0 || ftruncate(fd, writer->end.size) != 0)
        slices->error = errno;
}

void slices_open(struct slices *slices, RingHeader *header, const char *folder, uint64_t limit)
{
    uint64_t share = limit / SLICES_PER_LIMIT, blocks = limit / LIMIT_PER_BLOCK;
    *slices = (struct slices){
        .header = header,
        .limit = limit,
        .total = FOLDER_OVERHEAD,
        .slice_size = share < MAX_SLICE_SIZE ? (uint32_t)share : MAX_SLICE_SIZE,
        /* Only what a checkpoint covers may be deleted, so a batch must be small beside the limit.
         */
        .batch = blocks < SLICES_MAX_BATCH ? (unsigned)blocks + 1 : SLICES_MAX_BATCH,
    };
    (void)snprintf(slices->folder.path, sizeof slices->folder.path, "%s", folder);
    finish_aging(slices);
    const RingCheckpoint *checkpoint = &header->checkpoints[header->generation & 1];
    slices->unwritten = checkpoint->unwritten;
    for (uint32_t stream = 0; stream < stream_count(slices); stream++)
        roll_back(slices, stream, checkpoint->ends[stream]);
}

static void mark_done(struct slices *slices, uint32_t stream)
{
    const struct slice_writer *writer = &slices->writers[stream];
    RingStreamEnd end = writer->end;
    char text[96];
    int size = snprintf(text, sizeof text, "filesize:%u\n", end.size);
    if (writer->latest)
        (void)snprintf(text + size, sizeof text - (size_t)size,
                       "earliest:%" PRIu64 "\nlatest:%" PRIu64 "\n", writer->earliest,
                       writer->latest);
    file_save(folder_fd(&slices->folder), name_of(slices, stream, end.slice, ".done").text, text,
              strlen(text));
}

static void next_slice(struct slices *slices, uint32_t stream)
{
    struct slice_writer *writer = &slices->writers[stream];
    descriptor_close(&writer->file);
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
        RingHeader *header = slices->header;
        /* After a kill, what the checkpoint does not cover would come out of the ring again. */
        const RingStreamEnd *covered = header->checkpoints[header->generation & 1].ends;
        if (!oldest || oldest->end.slice >= covered[oldest->stream].slice)
            return false;
        header->aging_stream = oldest->stream;
        header->aging_slice = oldest->end.slice;
        __atomic_store_n(&header->aged_out_next, header->aged_out + oldest->records,
                         __ATOMIC_RELEASE);
        finish_aging(slices);
        faults_count(oldest->records);
        faults_report(NOT_OF_DISK,
                      "the capture has reached its storage_limit of %" PRIu64
                      " MB; its oldest records are being deleted",
                      slices->limit / 1000000);
        slices->total -= oldest->end.size + SLICE_OVERHEAD;
        slices->oldest = oldest->newer;
        free(oldest);
    }
    return true;
}

/* Where in each of a stream's records its start is, or 0. */
static size_t start_offset(const RingStream *stream)
{
    if (!stream->record_size || strncmp(stream->name, STREAM_DATA, strlen(STREAM_DATA)) != 0)
        return 0;
    if (stream->record_size == sizeof(MsprofAdditionalInfo) && strstr(stream->name, ".msproftx"))
        return offsetof(MsprofAdditionalInfo, data) + offsetof(MsprofMarkerInfo, startTime);
    return offsetof(MsprofApi, beginTime); /* where the other records have their one stamp */
}

static void note_starts(struct slice_writer *writer, const RingStream *stream)
{
    uint64_t earliest = writer->end.size ? writer->earliest : UINT64_MAX, start;
    uint64_t latest = writer->end.size ? writer->latest : 0;
    size_t at = start_offset(stream);
    if (!at || (writer->end.size && !latest)) /* a dead process began this slice */
        return;
    for (; at + sizeof start <= writer->staged_size; at += stream->record_size) {
        memcpy(&start, writer->staged + at, sizeof start);
        earliest = start < earliest ? start : earliest;
        latest = start > latest ? start : latest;
    }
    writer->earliest = earliest;
    writer->latest = latest;
}

static int write_staged(struct slices *slices, uint32_t stream)
{
    struct slice_writer *writer = &slices->writers[stream];
    if (writer->end.size && writer->end.size + writer->staged_size > slices->slice_size)
        next_slice(slices, stream);
    if (!make_room(slices, writer->staged_size))
        return EDQUOT;
    int fd = slice_fd(slices, stream);
    if (fd < 0)
        return errno;
    /* A stream that has filled one slice is a busy one. Reserving the next at once, rather than
     * block by block, saves ext4 a quarter of its time. */
    if (!writer->end.size && writer->end.slice && slices->header->streams[stream].aging &&
        slices->slice_size > STAGE_SIZE && make_room(slices, slices->slice_size))
        fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, slices->slice_size - STAGE_SIZE);
    int error = file_append(fd, writer->end.size, writer->staged, writer->staged_size);
    if (error)
        return error;
    note_starts(writer, &slices->header->streams[stream]);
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
        if (finished && (writer->file.fd || writer->end.size) &&
            ftruncate(slice_fd(slices, stream), writer->end.size) == 0)
            mark_done(slices, stream);
        descriptor_close(&writer->file);
        free(writer->staged);
    }
    for (struct closed_slice *closed; (closed = slices->oldest); free(closed))
        slices->oldest = closed->newer;
    folder_close(&slices->folder);
}

void slices_forget(struct slices *slices)
{
    for (uint32_t stream = 0; stream < RING_STREAMS; stream++)
        descriptor_close(&slices->writers[stream].file);
    folder_close(&slices->folder);
}
