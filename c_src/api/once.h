/* Counting each thing once. A program, a Python hook and the preloaded library may all see one call
 * to ACL, each inside the last. The outermost report stands for the call, and takes from the inner
 * ones what it lacks. This has the rule for executions, for loads and for the other calls. Python
 * only keeps the outer report in a context variable, since it knows which task is running. */
#ifndef GE_PROF_API_ONCE_H
#define GE_PROF_API_ONCE_H

#include "core/base/locks.h"

enum { ONCE_PIPELINES = 64, ONCE_MODELS = 8 };

extern FAST_THREAD_LOCAL struct once_thread {
    uint32_t told;  /* unloads, calls on devices and failures */
    int hooks;      /* hooked executions that are under way */
    unsigned calls; /* hooked calls to ACL that are under way; only the first is the program's */
    unsigned open;  /* of all the models below */
    /* The program's own executions, each of which stands for one call on this thread. They are
     * counted and not told apart, since an event loop can have any number open. */
    struct once_model {
        uint32_t model_id, open, called, failed;
        int32_t code;
    } models[ONCE_MODELS];
} once_thread __attribute__((visibility("hidden")));

extern struct once {
    atomic_bool expects_calls; /* until then, the program's executions are not tracked */
    /* Hooked calls that run a model on threads of their own: each is its id plus 1, or 0. */
    atomic_int pipeline_count;
    _Atomic uint64_t pipelines[ONCE_PIPELINES];
} once __attribute__((visibility("hidden")));

bool once_is_in_pipeline(uint32_t model_id);

/* Whether a Python hook is reporting this call to ACL. */
static inline bool once_is_hooked(uint32_t model_id)
{
    return once_thread.hooks || (atomic_load_explicit(&once.pipeline_count, memory_order_relaxed) &&
                                 once_is_in_pipeline(model_id));
}

/* Around the program's own execution. The second returns the code of its call to ACL, if that
 * failed. */
void once_open(uint32_t model_id);
int32_t once_close(uint32_t model_id);

/* Returns whether an open execution stands for this call. */
bool once_take_call(uint32_t model_id);
void once_note_failure(uint32_t model_id, int32_t code);

/* How surely a load in progress is the program's report of the one that a hook has `seen`: from 0,
 * for not at all. */
struct load;
int once_rank_load(const struct load *load, const struct load *seen);

#endif
