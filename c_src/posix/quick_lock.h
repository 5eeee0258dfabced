/* A lock for the hot path, with one atomic instruction where a mutex has two. Its release is a
 * plain store, which can miss a thread that is just going to sleep; so a sleep is always short.
 * No other lock of ours may be taken under it. */
#ifndef GE_PROF_QUICK_LOCK_H
#define GE_PROF_QUICK_LOCK_H

#include "posix/threads.h"

/* All zero is free. */
struct quick_lock {
    atomic_bool is_held;
    atomic_uint sleepers;
    wakeup released;
};

void quick_lock_wait(struct quick_lock *lock);

static inline struct quick_lock *quick_lock_take(struct quick_lock *lock)
{
    locks.held++;
    if (__builtin_expect(atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire), 0))
        quick_lock_wait(lock);
    return lock;
}

static inline void quick_lock_release(struct quick_lock *lock)
{
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
    if (__builtin_expect(atomic_load_explicit(&lock->sleepers, memory_order_relaxed), 0))
        wakeup_signal(&lock->released);
    locks.held--;
}

static inline void quick_lock_release_held(struct quick_lock *const *lock)
{
    quick_lock_release(*lock);
}

/* Holds it until the enclosing block ends. */
#define HOLD_QUICK(lock)                                                                           \
    struct quick_lock *const held_quick                                                            \
        __attribute__((cleanup(quick_lock_release_held), unused)) = quick_lock_take(lock)

#endif
