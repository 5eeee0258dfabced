/* The streams: each is one series of slice files. They last for the process. */
#ifndef GE_PROF_STREAMS_H
#define GE_PROF_STREAMS_H

#include "collector/ring_layout.h"
#include "msprof_abi.h"

#include <pthread.h>

#define STREAM_DATA "host/data/"

/* Where there are two, the second is for aging records. */
enum {
    STREAM_HASHES,
    STREAM_TYPES,
    STREAM_SPANS,
    STREAM_ODD_SPANS = STREAM_SPANS + 2,
    STREAM_ODD_COMPACT = STREAM_ODD_SPANS + 2,
    STREAM_ODD_ADDITIONAL = STREAM_ODD_COMPACT + 2,
    STREAM_FIXED_COUNT = STREAM_ODD_ADDITIONAL + 2,
};

/* Returns the stream's number, which it may have had before, or -1 if there is no room. */
int streams_define(const RingStream *definition);
const RingStream *streams_definition(uint32_t stream);

extern pthread_mutex_t streams_lock;

#endif
