#include "api/once.h"

#include "private.h"
#include "recorder/loads/loads.h"

#include <string.h>

FAST_THREAD_LOCAL struct once_thread once_thread;
struct once once;

static bool swap_pipeline(uint64_t from, uint64_t to)
{
    for (int place = 0; place < ONCE_PIPELINES; place++)
        if (atomic_compare_exchange_strong(&once.pipelines[place], &(uint64_t){from}, to))
            return true;
    return false;
}

void ge_prof_private_hooked(uint32_t model_id, bool on_any_thread, int change)
{
    uint64_t key = model_id + 1ull;
    once_thread.hooks += change;
    if (on_any_thread && (change > 0 ? swap_pipeline(0, key) : swap_pipeline(key, 0)))
        once.pipeline_count += change;
}

bool once_is_in_pipeline(uint32_t model_id)
{
    for (int place = 0; place < ONCE_PIPELINES; place++)
        if (once.pipelines[place] == model_id + 1ull)
            return true;
    return false;
}

/* A program may give a session an id of its own choosing, so only ids of one kind can differ. */
static bool may_be_one_model(uint32_t id, uint32_t other)
{
    return id == other || id == GE_PROF_NO_MODEL_ID || other == GE_PROF_NO_MODEL_ID ||
           (id >= FIRST_OWN_ID) != (other >= FIRST_OWN_ID);
}

enum ge_prof_private_claim ge_prof_private_run_claim(struct ge_prof_private_run *run,
                                                     uint32_t model_id, uint32_t count)
{
    uint64_t thread = (uint64_t)pthread_self();
    if (!may_be_one_model(run->model_id, model_id))
        return GE_PROF_RUN_IS_ANOTHER;
    if (run->is_claimed && !run->inside)
        return GE_PROF_RUN_IS_OVER;
    if (run->is_claimed && run->thread != thread)
        return GE_PROF_RUN_IS_ANOTHER;
    if (!run->is_claimed)
        run->count = count;
    if (run->model_id == GE_PROF_NO_MODEL_ID)
        run->model_id = model_id;
    run->is_claimed = true;
    run->thread = thread;
    return GE_PROF_RUN_IS_THIS;
}

/* An id that is not the runtime's may stand for any model. */
static uint32_t key_of(uint32_t model_id)
{
    return model_id >= FIRST_OWN_ID ? GE_PROF_NO_MODEL_ID : model_id;
}

static struct once_model *find(uint32_t model_id)
{
    for (struct once_model *model = once_thread.models; model < once_thread.models + ONCE_MODELS;
         model++)
        if (model->open && model->model_id == key_of(model_id))
            return model;
    return NULL;
}

static struct once_model *find_or_any(uint32_t model_id)
{
    struct once_model *model = find(model_id);
    return model ? model : find(GE_PROF_NO_MODEL_ID);
}

/* Executions that end on another thread stay open here, so a full table gives up its most used. */
static struct once_model *make_room(void)
{
    struct once_model *chosen = once_thread.models;
    for (struct once_model *model = chosen; model < once_thread.models + ONCE_MODELS; model++)
        if (!model->open || (chosen->open && model->called > chosen->called))
            chosen = model;
    once_thread.open -= chosen->open;
    return chosen;
}

void once_open(uint32_t model_id)
{
    struct once_model *model = find(model_id);
    if (!model)
        *(model = make_room()) = (struct once_model){.model_id = key_of(model_id)};
    model->open++;
    once_thread.open++;
}

int32_t once_close(uint32_t model_id)
{
    struct once_model *model = find_or_any(model_id);
    if (!model)
        return 0;
    bool has_failed = model->failed;
    model->open--;
    once_thread.open--;
    model->called -= model->called > 0;
    model->failed -= has_failed;
    return has_failed ? model->code : 0;
}

bool once_take_call(uint32_t model_id)
{
    struct once_model *model = find_or_any(model_id);
    if (!model || model->called == model->open)
        return false;
    model->called++;
    return true;
}

void once_note_failure(uint32_t model_id, int32_t code)
{
    struct once_model *model = find_or_any(model_id);
    if (model) {
        model->failed++;
        model->code = code;
    }
}

int once_rank_load(const struct load *load, const struct load *seen)
{
    const char *path = load->model.path, *other = seen->model.path;
    bool is_same_thread = load->thread == seen->thread;
    bool fits = path && other ? strcmp(path, other) == 0 : is_same_thread;
    return fits ? 1 + is_same_thread : 0;
}
