#include "api/executions.h"

#include "api/once.h"
#include "api/spans.h"
#include "markers/execution_records.h"
#include "private.h"
#include "recorder/acl/datasets.h"
#include "recorder/acl/launches.h"
#include "recorder/loads/failure.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/details.h"
#include "recorder/monitor/monitor.h"

#include <string.h>

static char *_Atomic remote_name; /* of GE_PROF_REMOTE_MODEL_ID; it is never freed */

static uint16_t learn_series(uint32_t model_id, uint32_t *flags)
{
    KEEP_ERRNO;
    ge_prof_model model = {0};
    struct model_facts facts = loads_describe(model_id, &model);
    char number[16] = "(no model)";
    if (model_id != GE_PROF_NO_MODEL_ID)
        (void)snprintf(number, sizeof number, "%u", model_id);
    const char *name = model_id == GE_PROF_REMOTE_MODEL_ID ? remote_name : model.name;
    uint16_t series = monitor_series(
        &(struct series_key){SERIES_OF_MODEL, name ? name : number, model.path, facts.digest});
    model_clear(&model);
    monitor_set_model(model_id, series);
    *flags = facts.is_first_run ? WORK_IS_FIRST : 0;
    return series;
}

static inline uint16_t series_of(uint32_t model_id, uint32_t *flags)
{
    uint16_t series = monitor_series_of_model(model_id);
    return series == NO_SERIES ? learn_series(model_id, flags) : series;
}

static __attribute__((noinline)) uint32_t begin_unusual(uint32_t model_id, const char *shapes)
{
    struct beginning run = {WORK_EXECUTION, .model_id = model_id, .text = shapes,
                            .size = shapes ? strlen(shapes) : 0};
    run.series = series_of(model_id, &run.flags);
    return monitor_begin(&run);
}

static inline ge_prof_span begin(uint32_t model_id, const char *shapes)
{
    uint32_t ticket = 0;
    if (may_record(GATE_MONITOR) && (shapes || !(ticket = monitor_begin_usual(model_id))))
        ticket = begin_unusual(model_id, shapes);
    /* Where the runtime reports executions itself, a failure is still ours to report. */
    return span_begin(GATE_SPANS | GATE_MARKERS, ticket);
}

ge_prof_span ge_prof_private_execute_begin(uint32_t model_id, const char *shapes)
{
    return begin(model_id, shapes);
}

void ge_prof_private_execute_for(ge_prof_span span, const uint32_t *hashes, uint32_t count)
{
    _Static_assert((int)GE_PROF_MAX_BATCH == MAX_BATCH, "the monitor keeps them all");
    details_set_batch(span_ticket(span), hashes, count);
}

void ge_prof_private_execute_queues(ge_prof_span span)
{
    details_set_queued(span_ticket(span));
}

void ge_prof_private_name_remote_model(const char *name)
{
    remote_name = strdup(name);
    monitor_set_model(GE_PROF_REMOTE_MODEL_ID, NO_SERIES);
}

ge_prof_span ge_prof_execute_begin_with(uint32_t model_id, const char *shapes)
{
    ge_prof_span span = begin(model_id, shapes);
    if (span.capture && atomic_load_explicit(&once.expects_calls, memory_order_relaxed))
        once_open(model_id);
    return span;
}

ge_prof_span ge_prof_execute_begin(void)
{
    return ge_prof_execute_begin_with(GE_PROF_NO_MODEL_ID, NULL);
}

static __attribute__((cold)) void note_first_run(uint32_t model_id, uint64_t duration_ns)
{
    KEEP_ERRNO;
    loads_journal_first_run(model_id, duration_ns); /* for the keeper to write */
}

static void tell_monitor(uint32_t ticket, uint32_t model_id, uint32_t count, const char *failure)
{
    struct ending ending = {.count = count, .failure = failure};
    ending.series = series_of(model_id, &ending.flags);
    struct ended ended = monitor_end(ticket, ending);
    if ((ended.flags & (WORK_IS_FIRST | WORK_FAILED)) == WORK_IS_FIRST)
        note_first_run(model_id, ended.duration_ns);
}

static inline void end(ge_prof_span span, uint32_t model_id, uint32_t count, const char *failure)
{
    if (span_ticket(span))
        tell_monitor(span_ticket(span), model_id, count, failure);
    struct gate_pass pass =
        span_enter(span, GATE_SPANS | (failure ? GATE_MARKERS : 0), count == 1 && !failure);
    if (!pass.library)
        return;
    uint64_t now = pass.library->clock();
    if (failure)
        execution_records_send_failure(pass.library, model_id, span.stamp, now, failure);
    for (uint32_t left = pass.library->traits->takes_spans ? count : 0; left; left--) {
        uint64_t next = left == 1 ? now : span.stamp + (now - span.stamp) / left;
        execution_records_send(pass.library, model_id, span.stamp, next, failure);
        span.stamp = next;
    }
    gate_leave(pass);
}

static __attribute__((cold)) void end_with_code(ge_prof_span span, uint32_t model_id, int64_t code)
{
    KEEP_ERRNO;
    char text[32];
    failure_describe(text, sizeof text, code, NULL);
    end(span, model_id, 1, text);
}

void ge_prof_private_execute_end(ge_prof_span span, uint32_t model_id, uint32_t count,
                                 const char *failure, bool is_programs)
{
    int32_t code = is_programs && span.capture && once_thread.open ? once_close(model_id) : 0;
    if (code && count && !failure)
        end_with_code(span, model_id, code);
    else
        end(span, model_id, count, failure);
}

void ge_prof_execute_end(ge_prof_span span, uint32_t model_id)
{
    ge_prof_private_execute_end(span, model_id, 1, NULL, true);
}

void ge_prof_execute_end_with(ge_prof_span span, uint32_t model_id, int64_t code, const char *error)
{
    KEEP_ERRNO;
    char text[256];
    bool failed = span.capture && failure_describe(text, sizeof text, code, error);
    ge_prof_private_execute_end(span, model_id, 1, failed ? text : NULL, true);
}

/* Not a span's, since it has a stamp and neither a capture nor a ticket. */
static const ge_prof_span OF_PROGRAM = {.stamp = 1};

ge_prof_span executions_before_call(uint32_t model_id, uint64_t inputs)
{
    if (once_is_hooked(model_id))
        return (ge_prof_span){0};
    if (once_thread.open && once_take_call(model_id))
        return OF_PROGRAM;
    char shapes[TEXT_SIZE];
    *shapes = '\0';
    if (atomic_load_explicit(&datasets_have_shapes, memory_order_relaxed))
        datasets_describe(inputs, shapes);
    return begin(model_id, *shapes ? shapes : NULL);
}

ge_prof_span executions_launched(ge_prof_span span, uint32_t model_id, uint64_t stream)
{
    if (!span_ticket(span))
        return span;
    launches_add(span_ticket(span), model_id, stream);
    span.capture = (uint32_t)span.capture;
    return span;
}

void executions_after_call(ge_prof_span span, uint32_t model_id, int64_t code)
{
    bool is_only_counted = span_ticket(span) && !(uint32_t)span.capture;
    if (span.capture && code) {
        end_with_code(span, model_id, code);
    } else if (is_only_counted) {
        uint64_t first_ns = monitor_end_usual(span_ticket(span));
        if (first_ns)
            note_first_run(model_id, first_ns);
    } else if (span.capture) {
        end(span, model_id, 1, NULL);
    } else if (span.stamp == OF_PROGRAM.stamp && code) {
        once_note_failure(model_id, (int32_t)code);
    }
}
