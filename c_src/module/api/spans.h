/* How a span of time passes the gate, for ranges and executions alike. */
#ifndef GE_PROF_SPANS_H
#define GE_PROF_SPANS_H

#include "module/link/gate.h"
#include "module/session/session.h"

static inline bool may_record(unsigned flags)
{
    if (__builtin_expect(gate_allows(GATE_FORKED), 0))
        session_resume();
    return gate_allows(flags);
}

/* The clock needs no gate: unlike a report, it touches nothing that finalize frees. */
static inline ge_prof_span span_begin(void)
{
    uint32_t capture = atomic_load_explicit(&gate.capture, memory_order_acquire);
    return (ge_prof_span){atomic_load_explicit(&gate.library, memory_order_acquire)->clock(),
                          capture};
}

/* Enters the gate, if the capture in which `span` began is still the open one. */
static inline struct gate_pass span_enter(ge_prof_span span, unsigned flags, bool one_record)
{
    struct gate_pass pass = span.capture ? gate_enter(flags, one_record) : (struct gate_pass){0};
    if (span.capture == atomic_load_explicit(&gate.capture, memory_order_relaxed))
        return pass;
    gate_leave(pass);
    return (struct gate_pass){0};
}

#endif
