#include "module/api/covers.h"

#include "module/models/models.h"
#include "module/private.h"

FAST_THREAD_LOCAL struct covers covers;
struct covering covering;

void covers_expect_calls(void)
{
    covering.expects_calls = true;
}

void ge_prof_private_cover(uint32_t model_id, bool on_any_thread, int change)
{
    covers.hooks += change;
    if (on_any_thread)
        covering.models[model_id % COVER_PLACES] += change;
}

/* An id that is not the runtime's may stand for any model. */
static uint32_t key_of(uint32_t model_id)
{
    return model_id >= FIRST_OWN_ID ? GE_PROF_NO_MODEL_ID : model_id;
}

static struct cover *find(uint32_t model_id)
{
    for (struct cover *cover = covers.models; cover < covers.models + COVERED_MODELS; cover++)
        if (cover->open && cover->model_id == key_of(model_id))
            return cover;
    return NULL;
}

static struct cover *find_or_any(uint32_t model_id)
{
    struct cover *cover = find(model_id);
    return cover ? cover : find(GE_PROF_NO_MODEL_ID);
}

/* Executions that end on another thread stay open here, so a full table gives up its most used. */
static struct cover *make_room(void)
{
    struct cover *chosen = covers.models;
    for (struct cover *cover = chosen; cover < covers.models + COVERED_MODELS; cover++)
        if (!cover->open || (chosen->open && cover->called > chosen->called))
            chosen = cover;
    covers.open -= chosen->open;
    return chosen;
}

void covers_open(uint32_t model_id)
{
    struct cover *cover = find(model_id);
    if (!cover)
        *(cover = make_room()) = (struct cover){.model_id = key_of(model_id)};
    cover->open++;
    covers.open++;
}

int32_t covers_close(uint32_t model_id)
{
    struct cover *cover = find_or_any(model_id);
    if (!cover)
        return 0;
    bool has_failed = cover->failed;
    cover->open--;
    covers.open--;
    cover->called -= cover->called > 0;
    cover->failed -= has_failed;
    return has_failed ? cover->code : 0;
}

bool covers_take_call(uint32_t model_id)
{
    struct cover *cover = find_or_any(model_id);
    if (!cover || cover->called == cover->open)
        return false;
    cover->called++;
    return true;
}

void covers_note_failure(uint32_t model_id, int32_t code)
{
    struct cover *cover = find_or_any(model_id);
    if (cover) {
        cover->failed++;
        cover->code = code;
    }
}
