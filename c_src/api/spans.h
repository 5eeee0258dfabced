/* How a span of time passes the gate, for ranges and executions alike. The low half of its
 * `capture` is the capture in which it began, and the high half the monitor's ticket. Either may be
 * 0. */
#ifndef GE_PROF_SPANS_H
#define GE_PROF_SPANS_H

#include "core/gate.h"
#include "core/session.h"

static inline bool may_record(unsigned flags)
{
    if (__builtin_expect(gate_allows(GATE_FORKED), 0))
        session_resume();
    return gate_allows(flags);
}

/* The clock needs no gate: unlike a report, it touches nothing that finalize frees. */
static inline ge_prof_span span_begin(unsigned flags, uint32_t ticket)
{
    ge_prof_span span = {0, (uint64_t)ticket << 32};
    if (gate_allows(flags)) {
        span.capture |= atomic_load_explicit(&gate.capture, memory_order_acquire);
        span.stamp = atomic_load_explicit(&gate.library, memory_order_acquire)->clock();
    }
    return span;
}

static inline uint32_t span_ticket(ge_prof_span span)
{
    return (uint32_t)(span.capture >> 32);
}

/* Enters the gate, if the capture in which `span` began is still the open one. */
static inline struct gate_pass span_enter(ge_prof_span span, unsigned flags, bool one_record)
{
    uint32_t capture = (uint32_t)span.capture;
    struct gate_pass pass = capture ? gate_enter(flags, one_record) : (struct gate_pass){0};
    if (capture == atomic_load_explicit(&gate.capture, memory_order_relaxed))
        return pass;
    gate_leave(pass);
    return (struct gate_pass){0};
}

#endif
