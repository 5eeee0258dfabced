/* Ranges that have started and not ended, by id, in bounded memory. */
#ifndef GE_PROF_OPEN_RANGES_H
#define GE_PROF_OPEN_RANGES_H

#include "ge_prof.h"

#include <pthread.h>

/* Mark ids lie in [2^62, 2^63): a real mstx counts from 1, and the vendor's analyser exports none
 * from 2^63 on. The upper half of that is for these ranges. */
#define FIRST_MARK_ID (1ull << 62)
#define FIRST_RANGE_ID (3ull << 61)

struct open_range {
    uint64_t id;
    ge_prof_span span;
    const ge_prof_domain *domain;
    void *stream;       /* or NULL */
    uint64_t stream_id; /* with a stream, its id in the files */
    uint32_t thread;
    size_t size;
    struct open_range *older, *newer, *same_bucket;
    char text[];
};

/* Takes over a malloced `range` and returns its id. *dropped counts the ranges of the same capture
 * that had to make room. */
uint64_t open_ranges_add(struct open_range *range, uint64_t *dropped);

/* Hands a range back, to be freed. NULL for an unknown id. */
struct open_range *open_ranges_take(uint64_t id);

extern pthread_mutex_t open_ranges_lock;

#endif
