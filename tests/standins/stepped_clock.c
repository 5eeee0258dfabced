/* Preloaded, this moves the wall clock by $CLOCK_STEP seconds, and the clock of the C libraries'
 * timers by $TIMERS_STEP. Both may change at any time. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    const char *step = getenv(clock == CLOCK_REALTIME ? "CLOCK_STEP" : "TIMERS_STEP");
    if ((clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC_RAW) && step)
        now->tv_sec += atol(step);
    return result;
}
