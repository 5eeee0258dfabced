/* The calls around a model's execution. */
#include "module/api/spans.h"
#include "module/base/failure.h"
#include "module/models/model_records.h"
#include "module/private.h"

ge_prof_span ge_prof_execute_begin(void)
{
    /* Where the runtime reports executions itself, a failure is still ours to report. */
    return may_record(GATE_SPANS | GATE_MARKERS) ? span_begin() : (ge_prof_span){0};
}

void ge_prof_private_execute_end(ge_prof_span span, uint32_t model_id, uint32_t count,
                                 const char *failure)
{
    struct gate_pass pass =
        span_enter(span, GATE_SPANS | (failure ? GATE_MARKERS : 0), count == 1 && !failure);
    if (!pass.library)
        return;
    uint64_t end = pass.library->clock();
    if (failure)
        model_records_send_failure(pass.library, model_id, span.stamp, end, failure);
    for (uint32_t left = pass.library->traits->takes_spans ? count : 0; left; left--) {
        uint64_t next = left == 1 ? end : span.stamp + (end - span.stamp) / left;
        model_records_send_execution(pass.library, model_id, span.stamp, next);
        span.stamp = next;
    }
    gate_leave(pass);
}

void ge_prof_execute_end(ge_prof_span span, uint32_t model_id)
{
    ge_prof_private_execute_end(span, model_id, 1, NULL);
}

void ge_prof_execute_end_with(ge_prof_span span, uint32_t model_id, int64_t code, const char *error)
{
    KEEP_ERRNO;
    char text[256];
    bool failed = span.capture && failure_describe(text, sizeof text, code, error);
    ge_prof_private_execute_end(span, model_id, 1, failed ? text : NULL);
}
