/* The gate that every record passes: it says what is being recorded, and counts the calls that
 * are inside the collector so that a stop can wait for them. */
#ifndef GE_PROF_GATE_H
#define GE_PROF_GATE_H

#include "core/base/locks.h"
#include "core/library.h"

enum {
    GATE_RECORDING = 1,
    GATE_TASK_TIME = 2,
    GATE_MARKERS = 4,
    GATE_SPANS = 8,
    GATE_FORKED = 16, /* the process is a child that has yet to open what its parent had open */
    GATE_MONITOR = 32,
};

#define GATE_COUNTERS 64

/* Threads share the counters out among themselves, so that they seldom share a cache line. */
struct gate_counter {
    _Alignas(CACHE_LINE) atomic_int inside;
};

/* `library` and `capture` are set before ge_prof_gate_flags lets a caller in. */
extern struct gate {
    const struct library *_Atomic library;
    _Atomic uint32_t capture; /* new at each first START, and never 0 */
    struct gate_counter counters[GATE_COUNTERS];
} gate __attribute__((visibility("hidden")));

struct gate_thread {
    struct gate_counter *counter;
    uint32_t pid, tid;
    pthread_t pthread;
};

extern FAST_THREAD_LOCAL struct gate_thread gate_thread __attribute__((visibility("hidden")));
void gate_meet_thread(void);

static inline const struct gate_thread *gate_this_thread(void)
{
    if (__builtin_expect(!gate_thread.counter, 0))
        gate_meet_thread();
    return &gate_thread;
}

static inline bool gate_allows(unsigned flag)
{
    return __atomic_load_n(&ge_prof_gate_flags, __ATOMIC_SEQ_CST) & flag;
}

/* `library` is NULL where the gate is shut. Otherwise the pass must be given to gate_leave. */
struct gate_pass {
    const struct library *library;
    struct gate_counter *counter;
};

static inline void gate_leave(struct gate_pass pass)
{
    if (pass.counter)
        atomic_fetch_sub_explicit(&pass.counter->inside, 1, memory_order_release);
}

/* A caller with one record to report need not be counted if the collector bears a report during
 * finalize: the record is either stored or comes after the stop. That saves a third of a mark. */
static inline struct gate_pass gate_enter(unsigned flag, bool one_record)
{
    if (!gate_allows(flag))
        return (struct gate_pass){0};
    struct gate_counter *counter = gate_this_thread()->counter;
    struct gate_pass pass = {atomic_load_explicit(&gate.library, memory_order_acquire), NULL};
    if (one_record && pass.library->traits->bears_late_reports)
        return pass;
    atomic_fetch_add(&counter->inside, 1);
    pass.counter = counter;
    if (gate_allows(flag) && pass.library == gate.library)
        return pass;
    gate_leave(pass);
    return (struct gate_pass){0};
}

/* These need control's lock. */
void gate_open(const struct library *library, bool task_time);
void gate_close(void);
void gate_set_task_time(bool is_on);

void gate_set_forked(bool forked);
void gate_set_monitor(bool is_on);

/* After gate_close, waits briefly for the calls that are still inside. */
void gate_drain(void);

/* Counts records that will not be in the capture. */
void gate_count_lost(const struct library *library, uint64_t records);
/* For a report call's result: ours count their own failures. */
void gate_count_refused(const struct library *library, int32_t result);

/* In a forked child. */
void gate_forget(void);

#endif
