/* The samples of overdue work, in the live state. The keeper adds what a thread did, and the stack
thread then says where. Callers hold the monitor's lock. */
#ifndef GE_PROF_MONITOR_SAMPLES_H
#define GE_PROF_MONITOR_SAMPLES_H

#include "posix/thread_state.h"
#include "private.h"
#include "recorder/monitor/live.h"

/* A `struct samples`, with what only this process needs. */
struct sampled {
    struct samples shared;
    bool is_kept;
    uint8_t sleep;        /* the TIME_ that its thread was last asleep in, or 0 */
    uint64_t next_ns;     /* of its next sample */
    uint64_t unsure_ns;   /* of `unplaced`, what came of a longer pause than was meant */
    uint64_t pthread;     /* of the work that it is inside, or else of its beginning */
    uint64_t gil_holder;  /* the pthread that kept its thread waiting */
    uint8_t holder_lasts; /* for how many more samples, unseen */
    uint8_t kind;
    struct thread_reading last;
};

/* Those of a flight, which it gets now if it has none. NULL if there is no room. */
struct sampled *samples_of(struct flight *flight);

/* The next from *place on that has time unplaced; or NULL. */
struct sampled *samples_next_unplaced(unsigned *place);

/* NULL unless they are still that flight's. */
struct sampled *samples_at(unsigned place, uint32_t ticket);

/* Moves the unplaced time into a sample at these stacks. */
void samples_place(struct sampled *sampled, const struct ge_prof_private_stacks *stacks);

void samples_keep(struct flight *flight, bool is_kept);

/* Frees those of work that has ended, and is not kept. */
void samples_sweep(void);

/* Gives a stall the stacks that were found for longest while it lasted. `beat` may be NULL. */
void samples_find_stacks(const struct flight *beat, struct work *stall);

/* The number of a `struct stack` with that text; or 0. */
uint32_t samples_intern(struct ge_prof_private_text text);

/* For a new live state. */
void samples_forget(void);

/* In any state. NULL if it has given way. */
const struct stack *samples_stack(const struct live *live, uint32_t number);

#endif
