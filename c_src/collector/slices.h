/* A capture's slice files: whole records only, within a storage limit. For one thread. */
#ifndef GE_PROF_SLICES_H
#define GE_PROF_SLICES_H

#include "collector/folder.h"
#include "collector/ring_layout.h"

#include <stdbool.h>

#define SLICES_MAX_BATCH 16

struct slice_writer {
    struct descriptor file;
    RingStreamEnd end;
    uint64_t records; /* in the open slice */
    /* The first and the last of their starts, for readers that want a window of time. `latest` is 0
     * where they are not known. */
    uint64_t earliest, latest;
    char *staged;
    uint32_t staged_size, staged_records;
};

struct closed_slice;

struct slices {
    RingHeader *header;    /* names the streams, and takes the count of records aged out */
    struct folder folder;  /* with a descriptor of its own */
    uint64_t limit, total; /* bytes */
    uint32_t slice_size;
    unsigned batch;     /* the most blocks to copy between checkpoints */
    uint64_t unwritten; /* records that could not be written */
    int error;          /* why; the caller clears it */
    bool names_lost;    /* some of them were dictionary lines; the caller clears it */
    struct closed_slice *oldest, *newest; /* those that may be aged out */
    struct slice_writer writers[RING_STREAMS];
};

/* Starts at the ring's checkpoint, and removes whatever was written after it. */
void slices_open(struct slices *slices, RingHeader *header, const char *folder, uint64_t limit);

/* Stages an entry whose stream and size are known to be valid. */
void slices_add(struct slices *slices, RingEntry entry, const void *data);

/* Writes all that is staged, and notes in `checkpoint` where each stream now ends. */
void slices_flush(struct slices *slices, RingCheckpoint *checkpoint);

/* With `finished`, marks the open slices as done. */
void slices_close(struct slices *slices, bool finished);

/* In a forked child, where the writing thread may have been anywhere. */
void slices_forget(struct slices *slices);

#endif
