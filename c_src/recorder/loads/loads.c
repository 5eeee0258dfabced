#include "recorder/loads/loads.h"

#include "core/base/clocks.h"
#include "core/gate.h"
#include "core/models.h"
#include "core/status.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LIVE = MODELS_MAX, MAX_ENDED = 1024 };

struct list {
    struct load *oldest, *newest;
    size_t count;
};

/* It is held while adding to the journal, which keeps each load's events in order. */
pthread_mutex_t loads_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct list live;  /* loading or loaded */
    struct list ended; /* failed or unloaded, and waiting for a journal */
    void *by_id;       /* a tsearch tree of the loaded ones */
    uint64_t last_number, forgotten;
    uint32_t next_own_id;
} loads;

static void list_add(struct list *list, struct load *load)
{
    load->older = list->newest;
    load->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = load;
    list->newest = load;
    list->count++;
}

static struct load *list_remove(struct list *list, struct load *load)
{
    *(load == list->oldest ? &list->oldest : &load->older->newer) = load->newer;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only the newest has no newer one */
    *(load == list->newest ? &list->newest : &load->newer->older) = load->older;
    list->count--;
    return load;
}

static int by_id(const void *left, const void *right)
{
    const ge_prof_model *a = left, *b = right;
    return (a->model_id > b->model_id) - (a->model_id < b->model_id);
}

static struct load *find_loaded(uint32_t model_id)
{
    struct load **found = tfind(&(ge_prof_model){.model_id = model_id}, &loads.by_id, by_id);
    return found ? *found : NULL;
}

static void journal_live(void)
{
    for (struct load *load = loads.live.oldest; load; load = load->newer)
        load_journal(load);
}

/* Each file starts with the models that are loaded, so that it can be read alone. */
static void rotate_if_full(void)
{
    if (journal_rotate_if_full()) {
        journal_live();
        journal_end_preamble();
    }
}

static bool journal(struct load *load)
{
    rotate_if_full();
    return load_journal(load);
}

void loads_journal_other(const char *event, struct instant when, struct buffer *members)
{
    HOLD(&loads_lock);
    rotate_if_full();
    journal_add(event, when, members);
}

static void leave_live(struct load *load)
{
    if (find_loaded(load->model.model_id) == load) {
        tdelete(load, &loads.by_id, by_id);
        models_remove(load->model.model_id);
    }
    list_remove(&loads.live, load);
}

static void retire(struct load *load)
{
    leave_live(load);
    if (journal(load)) {
        load_free(load);
        return;
    }
    list_add(&loads.ended, load);
    if (loads.ended.count > MAX_ENDED) {
        load_free(list_remove(&loads.ended, loads.ended.oldest));
        loads.forgotten++;
    }
}

static void unload(struct load *load)
{
    load->stage = LOAD_UNLOADED;
    load->unloaded = clock_now();
    retire(load);
}

uint64_t loads_begin(struct load *load)
{
    HOLD(&loads_lock);
    if (loads.live.count == MAX_LIVE) {
        struct load *oldest = loads.live.oldest;
        leave_live(oldest);
        load_free(oldest);
        status_warn("more than %d models are loaded, so later captures will not name the "
                    "oldest; report each unload",
                    MAX_LIVE);
    }
    load->number = ++loads.last_number;
    list_add(&loads.live, load);
    journal(load);
    return load->number;
}

static struct load *find_begun(uint64_t number)
{
    struct load *load = loads.live.newest;
    while (load && load->number > number)
        load = load->older;
    return load && load->number == number && load->stage == LOAD_BEGUN ? load : NULL;
}

void loads_start_timing(uint64_t number, struct memory before)
{
    HOLD(&loads_lock);
    struct load *load = find_begun(number);
    if (load) {
        load->before = before;
        load->begin_raw_ns = clock_raw_ns();
    }
}

static uint32_t new_own_id(void)
{
    uint32_t id;
    do
        id = FIRST_OWN_ID + loads.next_own_id++ % (GE_PROF_NO_MODEL_ID - FIRST_OWN_ID);
    while (find_loaded(id));
    return id;
}

uint32_t loads_end(uint64_t number, struct load_outcome outcome)
{
    HOLD(&loads_lock);
    struct load *load = find_begun(number);
    if (!load)
        return GE_PROF_NO_MODEL_ID;
    if (outcome.model_id == GE_PROF_NO_MODEL_ID && load->is_acls)
        outcome.model_id = load->acl_id;
    if (outcome.model_id == GE_PROF_NO_MODEL_ID && !outcome.code && !outcome.error)
        outcome.code = load->acl_code;
    bool failed = outcome.code || outcome.error;
    uint32_t id =
        failed || outcome.model_id != GE_PROF_NO_MODEL_ID ? outcome.model_id : new_own_id();
    struct load *replaced = failed ? NULL : find_loaded(id);
    if (replaced) /* the runtime reuses an id only after an unload */
        unload(replaced);
    load->stage = LOAD_ENDED;
    load->model.loading = false;
    if (outcome.end_raw_ns) {
        load->model.duration_ns = (int64_t)(outcome.end_raw_ns - load->begin_raw_ns);
        load->after = outcome.after;
    }
    if (failed) {
        status_count_failed_load();
        load_fail(load, outcome.code, outcome.error);
        retire(load);
        return GE_PROF_NO_MODEL_ID;
    }
    load->model.model_id = id;
    load->awaits_first_run = gate_allows(GATE_MONITOR);
    tsearch(load, &loads.by_id, by_id);
    models_put((struct model){id, load->thread, load->model.name, load->begin_raw_ns,
                              outcome.end_raw_ns ? outcome.end_raw_ns : load->begin_raw_ns});
    journal(load);
    return id;
}

uint64_t loads_number_of(uint32_t model_id)
{
    HOLD(&loads_lock);
    const struct load *load = find_loaded(model_id);
    return load ? load->number : 0;
}

void loads_unload(uint32_t model_id, uint64_t number)
{
    HOLD(&loads_lock);
    struct load *load = find_loaded(model_id);
    if (!load || (number && load->number != number))
        return;
    for (struct load *later = load->has_members ? load->newer : NULL, *next; later; later = next) {
        next = later->newer;
        if (later->bundle_id == model_id && later->stage == LOAD_ENDED)
            unload(later);
    }
    unload(load);
}

uint64_t loads_claim_for_acl(const struct load *seen,
                             int (*rank)(const struct load *, const struct load *))
{
    HOLD(&loads_lock);
    struct load *found = NULL;
    for (struct load *load = loads.live.newest; load; load = load->older)
        if (load->stage == LOAD_BEGUN && !load->is_acls &&
            rank(load, seen) > (found ? rank(found, seen) : 0))
            found = load;
    if (!found)
        return 0;
    found->is_acls = true;
    found->acl_id = GE_PROF_NO_MODEL_ID;
    return found->number;
}

void loads_note_acls_answer(uint64_t number, uint32_t model_id, int64_t code)
{
    HOLD(&loads_lock);
    struct load *load = find_begun(number);
    if (!load)
        return;
    load->is_acls = !code; /* so that it also stands for another try */
    load->acl_id = model_id;
    load->acl_code = code;
}

void loads_explain(uint64_t number, const char *cann_message, const char *device_soc)
{
    HOLD(&loads_lock);
    struct load *load = find_begun(number);
    if (load)
        load_explain(load, cann_message, device_soc);
}

void loads_note_providers(uint64_t number, const char *used, const char *asked)
{
    HOLD(&loads_lock);
    struct load *load = find_begun(number);
    if (load)
        load_note_providers(load, used, asked);
}

bool loads_name_acls(const struct load *report, uint32_t model_id)
{
    HOLD(&loads_lock);
    struct load *load = find_loaded(model_id);
    if (!load || !load->is_acls)
        return false;
    const char *old = load->model.name, *given = report->model.name;
    char *name = given && (!old || strcmp(old, given) != 0) ? strdup(given) : NULL;
    if (!name)
        return true;
    free((char *)old);
    load->model.name = name;
    models_rename(model_id, name);
    if (journal(load))
        load_journal_name(load);
    return true;
}

void loads_unload_acls(void)
{
    HOLD(&loads_lock);
    for (struct load *load = loads.live.oldest, *next; load; load = next) {
        next = load->newer;
        if (load->is_acls && load->stage == LOAD_ENDED)
            unload(load);
    }
}

struct load *loads_new_member(uint32_t model_id, uint32_t bundle_id, uint32_t index)
{
    HOLD(&loads_lock);
    struct load *bundle = find_loaded(bundle_id), *known = find_loaded(model_id);
    if (!bundle || known == bundle || (known && known->bundle_id == bundle_id))
        return NULL;
    bundle->has_members = true;
    return load_new_member(bundle, index);
}

uint32_t loads_ticket(uint64_t number)
{
    HOLD(&loads_lock);
    const struct load *load = find_begun(number);
    return load ? load->ticket : 0;
}

struct model_facts loads_describe(uint32_t model_id, ge_prof_model *copy)
{
    HOLD(&loads_lock);
    struct load *load = find_loaded(model_id);
    if (!load)
        return (struct model_facts){0};
    struct model_facts facts = {load->digest, load->awaits_first_run};
    load->awaits_first_run = false;
    model_copy(copy, &load->model);
    return facts;
}

void loads_journal_first_run(uint32_t model_id, uint64_t duration_ns)
{
    HOLD(&loads_lock);
    struct load *load = find_loaded(model_id);
    if (load && journal(load))
        load_journal_first_run(load, duration_ns);
}

ge_prof_model **loads_copy(void)
{
    HOLD(&loads_lock);
    size_t count = loads.live.count;
    ge_prof_model **copies = calloc(1, (count + 1) * sizeof(void *) + count * sizeof **copies);
    if (!copies)
        return NULL;
    ge_prof_model **next = copies, *place = (ge_prof_model *)(copies + count + 1);
    for (const struct load *load = loads.live.oldest; load; load = load->newer)
        model_copy(*next++ = place++, &load->model);
    return copies;
}

void loads_journal_all(void)
{
    HOLD(&loads_lock);
    status_count_dropped(loads.forgotten);
    loads.forgotten = 0;
    while (loads.ended.oldest && load_journal(loads.ended.oldest))
        load_free(list_remove(&loads.ended, loads.ended.oldest));
    journal_live();
}

void loads_forget(void)
{
    while (loads.ended.oldest)
        load_free(list_remove(&loads.ended, loads.ended.oldest));
    for (struct load *load = loads.live.oldest, *newer; load; load = newer) {
        newer = load->newer;
        if (load->stage == LOAD_BEGUN)
            load_free(list_remove(&loads.live, load));
    }
    loads.forgotten = 0;
}
