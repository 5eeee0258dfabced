/* Which calls to ACL something further out is reporting, so that an execution counts once. */
#ifndef GE_PROF_COVERS_H
#define GE_PROF_COVERS_H

#include "posix/threads.h"

enum { COVER_PLACES = 64, COVERED_MODELS = 8 };

extern FAST_THREAD_LOCAL struct covers {
    int hooks;     /* hooked calls that are under way */
    unsigned open; /* of all the models below */
    /* The program's own executions, each of which stands for one call on this thread. They are
     * counted and not told apart, since an event loop can have any number open. */
    struct cover {
        uint32_t model_id, open, called, failed;
        int32_t code;
    } models[COVERED_MODELS];
} covers __attribute__((visibility("hidden")));

extern struct covering {
    atomic_bool expects_calls;
    atomic_int models[COVER_PLACES]; /* by id: hooked calls that run it on threads of their own */
} covering __attribute__((visibility("hidden")));

/* Until this, the program's executions are not tracked. */
void covers_expect_calls(void);

static inline bool covers_has_hook(uint32_t model_id)
{
    return covers.hooks ||
           atomic_load_explicit(&covering.models[model_id % COVER_PLACES], memory_order_relaxed);
}

void covers_open(uint32_t model_id);
/* Returns the code of its call to ACL, if that failed. */
int32_t covers_close(uint32_t model_id);

/* Returns whether an open execution stands for this call. */
bool covers_take_call(uint32_t model_id);
void covers_note_failure(uint32_t model_id, int32_t code);

#endif
