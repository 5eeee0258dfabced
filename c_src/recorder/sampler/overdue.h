/* Finds the work that is overdue, and chooses which of it to sample now. */
#ifndef GE_PROF_SAMPLER_OVERDUE_H
#define GE_PROF_SAMPLER_OVERDUE_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_CHOSEN = 24 };

struct overdue {
    uint64_t start_ns, due_ns;
    uint32_t ticket;
    uint16_t series;
    bool is_inside;   /* a request is in an execution or a load of its own, or this is one */
    uint32_t thread;  /* that is on it, or 0 */
    uint64_t pthread; /* as in `struct sampled` */
};

/* It may stop at `enough`. Otherwise *next_ns becomes no later than when the next sample is due,
 * and stays as it was if nothing is in flight. */
unsigned overdue_count(uint64_t now_ns, unsigned enough, uint64_t *next_ns);

/* `among` is that count, and not 0. Returns how many it has chosen. */
unsigned overdue_choose(uint64_t now_ns, unsigned among, struct overdue chosen[MAX_CHOSEN]);

#endif
