/* The calls around a request, and those by which Python tells the monitor of causes. */
#include "api/spans.h"
#include "core/base/utf8.h"
#include "markers/execution_records.h"
#include "markers/open_ranges.h"
#include "private.h"
#include "recorder/loads/failure.h"
#include "recorder/monitor/details.h"
#include "recorder/monitor/ids.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/peers.h"

#include <string.h>

#define NO_ROUTE "(no route)"

static const ge_prof_domain *domain_of_requests(void)
{
    static const ge_prof_domain *_Atomic domain;
    if (!domain)
        domain = ge_prof_domain_get("request");
    return domain;
}

static uint16_t series_of(uint8_t kind, const char *route)
{
    char name[MAX_ROUTE + 1];
    route = route ? route : NO_ROUTE;
    size_t size = strnlen(route, MAX_ROUTE + UTF8_MAX_BYTES);
    name[utf8_copy_clean(name, MAX_ROUTE, &route, &size)] = '\0';
    return monitor_series(&(struct series_key){.kind = kind, .name = name});
}

static void send_id(ge_prof_span span, uint64_t range, const char *id)
{
    struct gate_pass pass = span_enter(span, GATE_MARKERS, true);
    if (!pass.library)
        return;
    KEEP_ERRNO;
    execution_records_send_request_id(pass.library, range, span.stamp, id);
    gate_leave(pass);
}

/* With no monitor, a request is only a range, and its handle is that range's id. */
static uint64_t begin_unmonitored(const char *route, const char *id)
{
    uint64_t range = ge_prof_range_start(domain_of_requests(), route ? route : NO_ROUTE);
    if (range && id)
        send_id(span_begin(GATE_MARKERS, 0), range, id);
    return range;
}

static inline uint64_t begin(const char *route, const char *id, uint64_t ago_ns, bool continues)
{
    if (!may_record(GATE_MONITOR))
        return begin_unmonitored(route, id);
    bool is_marked =
        gate_allows(GATE_MARKERS) && ge_prof_private_domain_is_enabled(domain_of_requests());
    return monitor_begin(&(struct beginning){
        .kind = WORK_REQUEST,
        .series = series_of(continues ? SERIES_OF_CONTINUATIONS : SERIES_OF_ROUTE, route),
        .text = id,
        .size = id ? strnlen(id, TEXT_SIZE) : 0,
        .ago_ns = ago_ns,
        .flags = continues ? WORK_IS_JOINED
                 : ago_ns  ? WORK_IS_FIRST
                           : 0,
        .range = span_begin(is_marked ? GATE_MARKERS : 0, 0),
    });
}

uint64_t ge_prof_private_request_begin(const char *route, const char *id, uint64_t ago_ns)
{
    return begin(route, id, ago_ns, false);
}

uint64_t ge_prof_private_request_join(const char *route, const char *id)
{
    return begin(route, id, 0,
                 route && id && gate_allows(GATE_MONITOR) && peers_have_request(route, id));
}

static uint32_t ticket_of(uint64_t request)
{
    return request <= UINT32_MAX ? (uint32_t)request : 0;
}

bool ge_prof_private_request_name(uint64_t request, const char *route, const char *id)
{
    return ticket_of(request) &&
           monitor_name_request(ticket_of(request), series_of(SERIES_OF_ROUTE, route), id);
}

void ge_prof_private_request_trace(uint64_t request, const char *ids, size_t size)
{
    if (size == TRACE_SIZE)
        monitor_trace_request(ticket_of(request), (const uint8_t *)ids);
}

void ge_prof_private_request_chunk(uint64_t request, uint64_t ago_ns)
{
    if (gate_allows(GATE_MONITOR))
        details_note_chunk(ticket_of(request), ago_ns);
}

void ge_prof_private_request_note(uint64_t request, const char *note, size_t size)
{
    if (gate_allows(GATE_MONITOR))
        details_set_note(ticket_of(request), note, size);
}

uint32_t ge_prof_private_id_hash(const char *id, size_t size)
{
    return ids_hash(id, size);
}

void ge_prof_private_request_end(uint64_t request, const char *failure)
{
    if (request >= FIRST_RANGE_ID)
        ge_prof_range_end(request);
    struct request_names names;
    *names.route = *names.id = '\0';
    struct ended ended =
        monitor_end(ticket_of(request), (struct ending){NO_SERIES, 1, failure, .names = &names});
    if (!ended.range.capture)
        return;
    uint64_t range = ge_prof_private_span_end(ended.range, domain_of_requests(), names.route,
                                              strlen(names.route));
    if (range)
        send_id(ended.range, range, names.id);
}

uint64_t ge_prof_request_begin(const char *route, const char *id)
{
    uint64_t request = ge_prof_private_request_begin(route, id, 0);
    if (monitor_request)
        monitor_move_request(monitor_request, MOVE_AWAY);
    monitor_request = ticket_of(request);
    return request;
}

void ge_prof_request_end(uint64_t request, int64_t code, const char *error)
{
    KEEP_ERRNO;
    char text[64];
    ge_prof_private_request_end(request,
                                failure_describe(text, sizeof text, code, error) ? text : NULL);
    if (monitor_request == request)
        monitor_request = 0;
}

uint64_t ge_prof_private_request_lend(uint64_t request)
{
    uint32_t before = monitor_request;
    monitor_request = ticket_of(request);
    return before;
}

uint64_t ge_prof_request_adopt(uint64_t request)
{
    if (monitor_request)
        monitor_move_request(monitor_request, MOVE_AWAY);
    if (ticket_of(request))
        monitor_move_request(ticket_of(request), MOVE_HERE);
    return ge_prof_private_request_lend(request);
}

void ge_prof_private_request_move(uint64_t request, bool arrives)
{
    monitor_move_request(ticket_of(request), arrives ? MOVE_HERE : MOVE_HOME);
}

uint32_t ge_prof_private_thread_id(void)
{
    return gate_this_thread()->tid;
}

uint64_t ge_prof_private_beat(uint64_t last, bool goes_on)
{
    monitor_end(ticket_of(last), (struct ending){.series = NO_SERIES});
    bool begins = goes_on && gate_allows(GATE_MONITOR);
    return begins ? monitor_begin(&(struct beginning){WORK_EVENT_LOOP, .series = NO_SERIES}) : 0;
}

bool ge_prof_private_is_monitoring(void)
{
    return gate_allows(GATE_MONITOR);
}

void ge_prof_private_note(enum ge_prof_private_cause cause, uint64_t request, uint64_t duration_ns,
                          uint64_t beat)
{
    static const struct {
        uint8_t kind;
        const char *text;
    } causes[] = {
        [GE_PROF_COLLECTION] = {WORK_GC, ""},
        [GE_PROF_STALL] = {WORK_EVENT_LOOP, ""},
        [GE_PROF_WAIT_FOR_THREAD] = {WORK_RANGE, "waiting for a thread"},
    };
    if (gate_allows(GATE_MONITOR))
        monitor_note(causes[cause].kind, causes[cause].text, ticket_of(request), duration_ns,
                     ticket_of(beat));
}

void ge_prof_private_span_abandon(ge_prof_span span)
{
    monitor_end(span_ticket(span), (struct ending){.series = NO_SERIES});
}
