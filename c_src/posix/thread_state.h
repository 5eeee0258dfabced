/* What the kernel says of one of this process's threads. None of it needs ptrace. */
#ifndef GE_PROF_POSIX_THREAD_STATE_H
#define GE_PROF_POSIX_THREAD_STATE_H

#include <stdint.h>

enum thread_doing { THREAD_GONE, THREAD_RUNNABLE, THREAD_ON_FUTEX, THREAD_ASLEEP, THREAD_ON_DISK };

/* The counts are from the thread's start. */
struct thread_reading {
    uint32_t thread;
    enum thread_doing doing;
    uintptr_t futex; /* or 0 where that is hidden, as after a change of user */
    uint64_t time_ns, ran_ns, system_ns, runnable_ns, turns, minor_faults, major_faults;
};

struct thread_reading thread_read(uint32_t thread);

/* How often the process's cgroup, or one above it, has run out of its quota of CPU. */
uint64_t thread_throttlings(void);

#endif
