/* The system's clocks, in nanoseconds. */
#ifndef GE_PROF_CLOCKS_H
#define GE_PROF_CLOCKS_H

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ull
#define NS_PER_MS 1000000ull
#define NS_PER_S 1000000000ull
#define NS_PER_MINUTE (60 * NS_PER_S)

static inline uint64_t clock_ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return clock_ns_of(now);
}

/* The clock of a capture's host records. */
static inline uint64_t clock_raw_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC_RAW);
}

static inline uint64_t clock_wall_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME);
}

/* One moment on both clocks. The wall clock may step; the other never does. */
struct instant {
    uint64_t wall_ns, raw_ns;
};

static inline struct instant clock_now(void)
{
    return (struct instant){clock_wall_ns(), clock_raw_ns()};
}

static inline struct timespec clock_duration(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

/* A signal may cut the sleep short. */
static inline void clock_sleep_ns(uint64_t ns)
{
    struct timespec duration = clock_duration(ns);
    nanosleep(&duration, NULL);
}

#endif
