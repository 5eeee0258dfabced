/* The gate that every record passes: it says what is being recorded, and counts the calls that
 * are inside the collector so that a stop can wait for them. */
#ifndef GE_PROF_GATE_H
#define GE_PROF_GATE_H

#include "module/library.h"
#include "posix/threads.h"

enum {
    GATE_RECORDING = 1,
    GATE_TASK_TIME = 2,
    GATE_MARKERS = 4,
    GATE_SPANS = 8,
};

#define GATE_COUNTERS 64

/* Threads share the counters out among themselves, so that they seldom share a cache line. */
struct gate_counter {
    _Alignas(CACHE_LINE) atomic_int inside;
};

/* `library` and `capture` are set before the flags that let a caller in. */
extern struct gate {
    atomic_uint flags;
    const struct library *_Atomic library;
    _Atomic uint32_t capture; /* new at each first START, and never 0 */
    struct gate_counter counters[GATE_COUNTERS];
} gate __attribute__((visibility("hidden")));

struct gate_thread {
    struct gate_counter *counter;
    uint32_t pid, tid;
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
    return atomic_load_explicit(&gate.flags, memory_order_acquire) & flag;
}

static inline void gate_leave(void)
{
    atomic_fetch_sub_explicit(&gate_thread.counter->inside, 1, memory_order_release);
}

/* Returns the collector, after which gate_leave must be called; or NULL if `flag` is off. */
static inline const struct library *gate_enter(unsigned flag)
{
    if (!gate_allows(flag))
        return NULL;
    atomic_fetch_add(&gate_this_thread()->counter->inside, 1);
    if (gate.flags & flag)
        return atomic_load_explicit(&gate.library, memory_order_acquire);
    gate_leave();
    return NULL;
}

/* These two need control's lock. */
void gate_open(const struct library *library, bool task_time);
void gate_close(void);

/* After gate_close, waits briefly for the calls that are still inside. */
void gate_drain(void);

/* Counts records that will not be in the capture. */
void gate_count_lost(const struct library *library, uint64_t records);
/* For a report call's result: ours count their own failures. */
void gate_count_refused(const struct library *library, int32_t result);

/* In a forked child. */
void gate_forget(void);

#endif
