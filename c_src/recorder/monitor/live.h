/* This process's own live state, and the memory behind it. */
#ifndef GE_PROF_MONITOR_LIVE_H
#define GE_PROF_MONITOR_LIVE_H

#include "posix/quick_lock.h"
#include "recorder/monitor/layout.h"

/* Guards all of that state. It is never held across a write to a disk. */
extern struct quick_lock monitor_lock __attribute__((visibility("hidden")));
extern struct live *own __attribute__((visibility("hidden"))); /* NULL while the monitor is off */

/* These take the lock. The first returns 0 or an errno value. `keeps_file` leaves it to be rescued.
 */
int live_open(const char *token);
void live_close(bool keeps_file);
void live_touch(void);

/* A new cell, all zero; or 0 if there is no room. */
cell live_add(size_t size);

static inline void *own_cell(cell offset)
{
    return (char *)own + offset;
}

static inline struct flight *own_flight_at(uint32_t slot)
{
    return (struct flight *)own_cell(own->pages[slot / FLIGHTS_IN_PAGE]) + slot % FLIGHTS_IN_PAGE;
}

/* NULL unless it is in flight. */
static inline struct flight *own_flight(uint32_t ticket)
{
    uint32_t slot = ticket % MAX_FLIGHTS;
    return ticket && own && slot < own->flight_count && own_flight_at(slot)->ticket == ticket
               ? own_flight_at(slot)
               : NULL;
}

/* Keeps the stores before it and after it in that order, for a reader or a death. */
static inline void live_in_order(void)
{
#ifdef __SANITIZE_THREAD__ /* which knows no fences */
    atomic_signal_fence(memory_order_release);
#else
    atomic_thread_fence(memory_order_release);
#endif
}

/* Before linking cells that a reader's copy may already have passed, so that it takes another. */
static inline void live_revise(void)
{
    live_in_order();
    own->label.revision++;
    live_in_order();
}

/* Whether `size` bytes are a state that this release reads. If so, its counts are made to fit. */
bool live_check(struct live *state, size_t size);

/* In a forked child. */
void live_forget(void);

#endif
