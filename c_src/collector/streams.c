#include "collector/streams.h"

#include "core/base/locks.h"

#include <string.h>

#define BOTH(name, type)                                                                           \
    {STREAM_DATA "unaging." name, sizeof(type), 0},                                                \
    {                                                                                              \
        STREAM_DATA "aging." name, sizeof(type), 1                                                 \
    }

/* This guards additions. What was added never changes, and is read without it. */
pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    uint32_t count;
    RingStream defined[RING_STREAMS];
} streams = {
    .count = STREAM_FIXED_COUNT,
    .defined = {{STREAM_DATA "unaging.additional.hash_dic", 0, 0},
                {STREAM_DATA "unaging.additional.type_info_dic", 0, 0},
                BOTH("api_event.data", MsprofApi),
                BOTH("ge_prof_spans.data", MsprofApi),
                BOTH("compact.ge_prof_other", MsprofCompactInfo),
                BOTH("additional.ge_prof_other", MsprofAdditionalInfo)},
};

int streams_define(const RingStream *definition)
{
    HOLD(&streams_lock);
    for (uint32_t stream = 0; stream < streams.count; stream++)
        if (strcmp(streams.defined[stream].name, definition->name) == 0)
            return streams.defined[stream].record_size == definition->record_size ? (int)stream
                                                                                  : -1;
    if (streams.count == RING_STREAMS)
        return -1;
    streams.defined[streams.count] = *definition;
    return (int)streams.count++;
}

const RingStream *streams_definition(uint32_t stream)
{
    return &streams.defined[stream];
}
