/* Work that may meet a stalled disk, on a thread of its own, so that no request or exit waits long.
 */
#ifndef GE_PROF_API_ASIDE_H
#define GE_PROF_API_ASIDE_H

#include <stdint.h>

struct aside {
    void (*job)(void);
    _Atomic uint64_t deadline_ns; /* 0 unless it is under way */
};

/* Starts the job, unless it is under way. All callers together wait up to the limit for its end. */
void aside_run(struct aside *aside, uint64_t limit_ns);

/* From within a job: what is left is not worth more than a short wait. */
void aside_hurry(void);

#endif
