/* Marks and ranges. */
#include "module/api/spans.h"
#include "module/base/status.h"
#include "module/markers/domains.h"
#include "module/markers/marker_records.h"
#include "module/markers/open_ranges.h"
#include "module/private.h"

#include <stdlib.h>
#include <string.h>

static inline bool may_mark(const ge_prof_domain *domain)
{
    return may_record(GATE_MARKERS) &&
           atomic_load_explicit(&domain_or_default(domain)->enabled, memory_order_relaxed);
}

/* Stamps the end of `range`, and reports it. A thread of 0 stands for this one. */
static inline bool end_range(ge_prof_span span, struct marker range)
{
    struct gate_pass pass = span_enter(span, GATE_MARKERS, marker_is_short(range.size));
    if (!pass.library)
        return false;
    range.kind = MSPROF_MARKER_RANGE;
    range.thread = range.thread ? range.thread : gate_thread.tid;
    range.start = span.stamp;
    range.end = pass.library->clock();
    bool recorded = marker_send(pass.library, &range);
    gate_leave(pass);
    return recorded;
}

/* Queues the device's half of a marker. No lock is held: the runtime may block. */
static void mark_stream(uint64_t id, uint64_t flag, void *stream)
{
    KEEP_ERRNO;
    const struct collector_extension *ours = gate.library->extension;
    if (ours && ours->mark_stream && !ours->mark_stream(id, flag, stream))
        status_warn("a marker could not be queued on its stream, so it has host time only");
}

void ge_prof_private_mark(const ge_prof_domain *domain, const char *text, size_t size, void *stream)
{
    if (!may_mark(domain))
        return;
    struct gate_pass pass = gate_enter(GATE_MARKERS, marker_is_short(size));
    if (!pass.library)
        return;
    uint64_t now = pass.library->clock(), id = marker_new_id();
    marker_send(pass.library, &(struct marker){MSPROF_MARKER_MARK, gate_thread.tid, id, now, now,
                                               domain, text, size});
    gate_leave(pass);
    if (stream)
        mark_stream(id, STREAM_MARK, stream);
}

void ge_prof_stream_mark(const ge_prof_domain *domain, const char *text, void *stream)
{
    ge_prof_private_mark(domain, text ? text : "", text ? strlen(text) : 0, stream);
}

void(ge_prof_mark)(const ge_prof_domain *domain, const char *text)
{
    ge_prof_stream_mark(domain, text, NULL);
}

ge_prof_span ge_prof_private_span_begin(const ge_prof_domain *domain)
{
    return may_mark(domain) ? span_begin() : (ge_prof_span){0};
}

void ge_prof_private_span_end(ge_prof_span span, const ge_prof_domain *domain, const char *text,
                              size_t size)
{
    end_range(span,
              (struct marker){.id = marker_new_id(), .domain = domain, .text = text, .size = size});
}

uint64_t ge_prof_private_range_start(const ge_prof_domain *domain, const char *text, size_t size,
                                     void *stream)
{
    if (!may_mark(domain))
        return 0;
    KEEP_ERRNO;
    size = marker_text_limit(text, size);
    struct open_range *range = malloc(sizeof *range + size);
    uint64_t id = 0, dropped = 1;
    if (range) {
        *range = (struct open_range){
            .domain = domain, .stream = stream, .thread = gate_this_thread()->tid, .size = size};
        memcpy(range->text, text, size);
        range->span = span_begin();
        id = open_ranges_add(range, &dropped);
    }
    if (id && stream)
        mark_stream(id, STREAM_RANGE_START, stream);
    if (dropped) {
        gate_count_lost(gate.library, dropped);
        status_warn(
            "too many ranges are open, so the oldest are dropped; end each range that you start");
    }
    return id;
}

uint64_t ge_prof_stream_range_start(const ge_prof_domain *domain, const char *text, void *stream)
{
    return ge_prof_private_range_start(domain, text ? text : "", text ? strlen(text) : 0, stream);
}

uint64_t(ge_prof_range_start)(const ge_prof_domain *domain, const char *text)
{
    return ge_prof_stream_range_start(domain, text, NULL);
}

bool ge_prof_range_end(uint64_t id)
{
    struct open_range *range = id ? open_ranges_take(id) : NULL;
    if (!range)
        return false;
    KEEP_ERRNO;
    bool recorded = end_range(range->span, (struct marker){.thread = range->thread,
                                                           .id = id,
                                                           .domain = range->domain,
                                                           .text = range->text,
                                                           .size = range->size});
    if (recorded && range->stream)
        mark_stream(id, STREAM_RANGE_END, range->stream);
    free(range);
    return recorded;
}
