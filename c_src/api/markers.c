/* Marks and ranges. */
#include "api/spans.h"
#include "core/status.h"
#include "markers/domains.h"
#include "markers/marker_records.h"
#include "markers/open_ranges.h"
#include "private.h"
#include "recorder/monitor/monitor.h"

#include <stdlib.h>
#include <string.h>

static inline bool may_mark(const ge_prof_domain *domain, unsigned flags)
{
    return may_record(flags) &&
           atomic_load_explicit(&domain_or_default(domain)->enabled, memory_order_relaxed);
}

/* The monitor has a use for a range only within a request. */
static inline ge_prof_span begin_range(const char *text, size_t size)
{
    bool is_monitored = monitor_request && gate_allows(GATE_MONITOR);
    struct beginning range = {WORK_RANGE, NO_SERIES, .text = text, .size = size};
    return span_begin(GATE_MARKERS, is_monitored ? monitor_begin(&range) : 0);
}

static inline unsigned flags_for_ranges(void)
{
    return GATE_MARKERS | (monitor_request ? GATE_MONITOR : 0);
}

/* Stamps the end of `range`, and reports it. A thread of 0 stands for this one. */
static inline bool end_range(ge_prof_span span, struct marker range)
{
    if (span_ticket(span))
        monitor_end(span_ticket(span), (struct ending){NO_SERIES, .count = 1});
    struct gate_pass pass = span_enter(span, GATE_MARKERS, marker_is_short(range.size));
    if (!pass.library)
        return span_ticket(span) && !(uint32_t)span.capture;
    range.kind = MSPROF_MARKER_RANGE;
    range.thread = range.thread ? range.thread : gate_thread.tid;
    range.start = span.stamp;
    range.end = pass.library->clock();
    bool recorded = marker_send(pass.library, &range);
    gate_leave(pass);
    return recorded;
}

static bool is_on_stream(const void *stream)
{
    const struct collector_extension *ours = stream ? gate.library->extension : NULL;
    return ours && ours->mark_stream;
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
    if (!may_mark(domain, GATE_MARKERS))
        return;
    struct gate_pass pass = gate_enter(GATE_MARKERS, marker_is_short(size));
    if (!pass.library)
        return;
    uint64_t now = pass.library->clock(),
             id = is_on_stream(stream) ? marker_new_stream_id() : marker_new_id();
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

ge_prof_span ge_prof_private_span_begin(const ge_prof_domain *domain, const char *text, size_t size)
{
    return may_mark(domain, flags_for_ranges()) ? begin_range(text, size) : (ge_prof_span){0};
}

uint64_t ge_prof_private_span_end(ge_prof_span span, const ge_prof_domain *domain, const char *text,
                                  size_t size)
{
    struct marker range = {.id = marker_new_id(), .domain = domain, .text = text, .size = size};
    return end_range(span, range) ? range.id : 0;
}

uint64_t ge_prof_private_range_start(const ge_prof_domain *domain, const char *text, size_t size,
                                     void *stream)
{
    if (!may_mark(domain, flags_for_ranges()))
        return 0;
    KEEP_ERRNO;
    size = marker_text_limit(text, size);
    struct open_range *range = malloc(sizeof *range + size);
    uint64_t id = 0, stream_id = 0, dropped = 1;
    if (range) {
        *range =
            (struct open_range){.domain = domain, .thread = gate_this_thread()->tid, .size = size};
        memcpy(range->text, text, size);
        range->span = begin_range(text, size);
        range->stream = stream =
            (uint32_t)range->span.capture && is_on_stream(stream) ? stream : NULL;
        range->stream_id = stream_id = stream ? marker_new_stream_id() : 0;
        id = open_ranges_add(range, &dropped);
    }
    if (id && stream)
        mark_stream(stream_id, STREAM_RANGE_START, stream);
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
    bool recorded =
        end_range(range->span, (struct marker){.thread = range->thread,
                                               .id = range->stream ? range->stream_id : id,
                                               .domain = range->domain,
                                               .text = range->text,
                                               .size = range->size});
    if (recorded && range->stream)
        mark_stream(range->stream_id, STREAM_RANGE_END, range->stream);
    free(range);
    return recorded;
}
