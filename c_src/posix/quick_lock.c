#include "posix/quick_lock.h"

#include "core/base/clocks.h"

#define SLEEP_NS (200 * NS_PER_US)
enum { SPINS = 2000 }; /* about a microsecond, which is longer than a request holds it */

static bool try_to_take(struct quick_lock *lock)
{
    return !atomic_load_explicit(&lock->is_held, memory_order_relaxed) &&
           !atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire);
}

void quick_lock_wait(struct quick_lock *lock)
{
    for (;;) {
        for (int spin = 0; spin < SPINS; spin++)
            if (try_to_take(lock))
                return;
        uint32_t seen = lock->released;
        lock->sleepers++;
        if (lock->is_held)
            wakeup_wait(&lock->released, seen, SLEEP_NS);
        lock->sleepers--;
    }
}
