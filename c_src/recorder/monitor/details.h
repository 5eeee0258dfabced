/* What only some work has: a streamed response's times, a batch's ids, and a hook's note. */
#ifndef GE_PROF_MONITOR_DETAILS_H
#define GE_PROF_MONITOR_DETAILS_H

#include "core/base/buffer.h"
#include "recorder/monitor/live.h"

/* These take the monitor's lock. A chunk was sent `ago_ns` before now. */
void details_note_chunk(uint32_t ticket, uint64_t ago_ns);
void details_set_note(uint32_t ticket, const char *note, size_t size);
void details_set_batch(uint32_t ticket, const uint32_t *hashes, uint32_t count);
void details_set_queued(uint32_t ticket);
void details_write(struct buffer *out, const struct live *live, const struct flight *flight);

/* `at_ns` is from the request's start. */
static inline void details_end_pause(StreamRecord *stream, uint64_t at_ns)
{
    if (at_ns > stream->last_ns + stream->pause_ns) {
        stream->pause_at_ns = stream->last_ns;
        stream->pause_ns = at_ns - stream->last_ns;
    }
    stream->last_ns = at_ns;
}

#endif
