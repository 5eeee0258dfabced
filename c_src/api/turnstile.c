#include "api/turnstile.h"

#include "core/base/clocks.h"
#include "posix/threads.h"
#include "private.h"

/* Neither side waits for good: a call may hang, and so may CANN's finalize. */
#define CALL_LIMIT_NS (2 * NS_PER_S)
#define TRY_NS (20 * NS_PER_MS)
#define CLOSED_LIMIT_NS (15 * NS_PER_S)

static struct {
    _Atomic uint64_t closed_until; /* 0 while it is open */
    atomic_int inside;             /* threads */
    wakeup opened;
} turnstile;

static FAST_THREAD_LOCAL int depth;

static uint64_t time_left(void)
{
    uint64_t until = turnstile.closed_until, now = until ? clock_raw_ns() : 0;
    return until > now ? until - now : 0;
}

bool ge_prof_private_turnstile_enter(void)
{
    if (depth++)
        return true;
    turnstile.inside++;
    if (!time_left())
        return true;
    ge_prof_private_turnstile_leave();
    return false;
}

void ge_prof_private_turnstile_leave(void)
{
    if (--depth == 0)
        turnstile.inside--;
}

void ge_prof_private_turnstile_wait(void)
{
    uint32_t seen = turnstile.opened;
    wakeup_wait(&turnstile.opened, seen, time_left());
}

static bool empties_in_one_try(void)
{
    uint64_t began = clock_raw_ns();
    turnstile.closed_until = began + CLOSED_LIMIT_NS;
    while (turnstile.inside > (depth > 0) && clock_raw_ns() - began < TRY_NS)
        clock_sleep_ns(100 * NS_PER_US);
    return turnstile.inside <= (depth > 0);
}

/* It opens between tries, so that one long call, such as a load, does not hold up all the others.
 * A call that outlasts the tries has set its device long since. */
void turnstile_close(void)
{
    for (uint64_t began = clock_raw_ns();
         !empties_in_one_try() && clock_raw_ns() - began < CALL_LIMIT_NS;) {
        turnstile_open();
        clock_sleep_ns(4 * TRY_NS);
    }
}

void turnstile_open(void)
{
    turnstile.closed_until = 0;
    wakeup_signal(&turnstile.opened);
}

void turnstile_forget(void)
{
    turnstile.closed_until = 0;
    turnstile.inside = depth > 0;
}
