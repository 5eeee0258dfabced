/* The ring: the shared-memory file in which records wait for the writer.
 *
 * It outlives a killed process, and is then read by ge_prof.analysis and by the next process's
 * collector. So this layout is a file format: a change needs a new RING_VERSION, and readers
 * that still take the old one.
 *
 * The file is a header and RING_BLOCKS blocks. A block belongs to one appending thread at a time,
 * which commits an entry by storing the block's `state` last. The writer copies entries to slice
 * files and then publishes a checkpoint. Whenever the process dies, each record is in exactly one
 * of two places: in the slices up to the checkpoint's ends, or in the blocks past its positions.
 */
#ifndef GE_PROF_RING_LAYOUT_H
#define GE_PROF_RING_LAYOUT_H

#include <stdint.h>

#define RING_MAGIC 0x474E495246504547 /* "GEPFRING" */
#define RING_VERSION 2
#define RING_BLOCKS 128
#define RING_BLOCK_SIZE 32768
/* The ring of a device's history differs only in these two. */
#define RING_LONG_VERSION 3
#define RING_LONG_BLOCK_SIZE 98304
#define RING_HEADER_SIZE 65536
#define RING_STREAMS 256
#define RING_ALIGNMENT 8

/* A block's state: its sequence number in the high half, which is new each time the block is
 * taken; this flag once nothing more will be added; and the bytes used. */
#define RING_SEALED 0x80000000
#define RING_USED_MASK 0x7FFFFFFF

/* A series of slice files. */
typedef struct RingStream {
    char name[88]; /* its path in the capture, without ".slice_<k>" */
    uint32_t
        record_size; /* entries are padded with zeros to this size; 0 leaves them as they are */
    uint32_t aging;
} RingStream;

typedef struct RingStreamEnd {
    uint32_t slice;
    uint32_t size;
} RingStreamEnd;

typedef struct RingCheckpoint {
    uint64_t copied[RING_BLOCKS]; /* each block's state when it was last copied */
    RingStreamEnd ends[RING_STREAMS];
    uint64_t unwritten; /* records that the disk refused */
} RingCheckpoint;

typedef struct RingHeader {
    uint64_t magic;
    uint32_t version;
    uint32_t stream_count;
    uint64_t generation; /* its low bit selects the checkpoint in force */
    uint64_t refused;    /* records that never entered the ring */
    uint64_t aged_out;   /* records deleted under the storage limit */
    char folder[4096];
    RingStream streams[RING_STREAMS];
    RingCheckpoint checkpoints[2];
    /* From version 2; before it, zeros. While `aged_out_next` is above `aged_out`, this slice is
     * being deleted. It then counts as gone, and `aged_out_next` is the count. */
    uint64_t aged_out_next;
    uint32_t aging_stream;
    uint32_t aging_slice;
} RingHeader;

/* Followed by `size` bytes, then padding to RING_ALIGNMENT. */
typedef struct RingEntry {
    uint16_t stream;
    uint16_t size;
    uint32_t records; /* how many are lost if the entry is */
} RingEntry;

typedef struct RingBlock {
    uint64_t state;
    uint8_t padding[56];
    uint8_t entries[]; /* up to the next block */
} RingBlock;

#endif
