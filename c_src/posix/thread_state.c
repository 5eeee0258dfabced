#include "posix/thread_state.h"

#include "core/base/clocks.h"
#include "posix/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TEXT_ROOM = 512, MINOR_FAULTS = 8, MAJOR_FAULTS = 10, SYSTEM_TICKS = 13 };

static bool read_file(uint32_t thread, const char *name, char text[TEXT_ROOM])
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%u/%s", thread, name);
    return process_read(path, text, TEXT_ROOM);
}

static void find_sleep(struct thread_reading *reading)
{
    char text[TEXT_ROOM];
    reading->doing = THREAD_ASLEEP;
    if (!read_file(reading->thread, "syscall", text)) {
        if (read_file(reading->thread, "wchan", text) && strstr(text, "futex"))
            reading->doing = THREAD_ON_FUTEX;
    } else if (*text == 'r') { /* "running": it has just woken */
        reading->doing = THREAD_RUNNABLE;
    } else if (process_field(text, 0) == SYS_futex) {
        reading->doing = THREAD_ON_FUTEX;
        reading->futex = (uintptr_t)process_field(text, 1);
    }
}

/* As pthread_getcpuclockid gives it. Unlike the kernel's files, it does not wait for a tick. */
static clockid_t clock_of(uint32_t thread)
{
    enum { OF_A_THREAD = 6 };
    return (clockid_t)(~thread << 3 | OF_A_THREAD);
}

struct thread_reading thread_read(uint32_t thread)
{
    struct thread_reading reading = {.thread = thread, .time_ns = clock_raw_ns()};
    char text[TEXT_ROOM];
    struct timespec ran;
    const char *name_end = thread && read_file(thread, "stat", text) ? strrchr(text, ')') : NULL;
    if (!name_end || strlen(name_end) < 3 || clock_gettime(clock_of(thread), &ran) != 0)
        return reading;
    reading.ran_ns = clock_ns_of(ran);
    reading.minor_faults = (uint64_t)process_field(text, MINOR_FAULTS);
    reading.major_faults = (uint64_t)process_field(text, MAJOR_FAULTS);
    reading.system_ns =
        (uint64_t)process_field(text, SYSTEM_TICKS) * NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    reading.doing = name_end[2] == 'D' ? THREAD_ON_DISK : THREAD_RUNNABLE;
    if (name_end[2] == 'S')
        find_sleep(&reading);
    if (read_file(thread, "schedstat", text)) {
        reading.runnable_ns = (uint64_t)process_field(text, 1);
        reading.turns = (uint64_t)process_field(text, 2);
    }
    return reading;
}

/* A container may see its own group at the root, whatever its path, so that is the last tried. */
static uint64_t throttlings_from(const char *root, char *group)
{
    uint64_t count = 0;
    group[strcspn(group, "\n")] = '\0';
    for (char *end = group + strlen(group) - (strlen(group) == 1); end; end = strrchr(group, '/')) {
        char path[2 * TEXT_ROOM], text[TEXT_ROOM];
        *end = '\0';
        (void)snprintf(path, sizeof path, "%s%s/cpu.stat", root, group);
        const char *line =
            process_read(path, text, sizeof text) ? strstr(text, "nr_throttled") : NULL;
        count += line ? (uint64_t)process_field(line, 1) : 0;
    }
    return count;
}

uint64_t thread_throttlings(void)
{
    char groups[8 * TEXT_ROOM], *line;
    process_read("/proc/self/cgroup", groups, sizeof groups);
    if ((line = strstr(groups, ":cpu:")) || (line = strstr(groups, ":cpu,")))
        return (line = strchr(line, '/')) ? throttlings_from("/sys/fs/cgroup/cpu", line) : 0;
    return (line = strstr(groups, "0::/")) ? throttlings_from("/sys/fs/cgroup", line + 3) : 0;
}
