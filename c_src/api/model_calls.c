#include "api/model_calls.h"

#include "api/once.h"
#include "core/base/locks.h"
#include "core/cann.h"
#include "core/devices.h"
#include "core/gate.h"
#include "core/models.h"
#include "core/session.h"
#include "core/status.h"
#include "posix/process.h"
#include "private.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/store.h"

#include <stdlib.h>
#include <string.h>

/* The free memory of this thread's device, or -1 if ACL cannot tell. */
static int64_t free_bytes(void)
{
    enum { DDR, HBM };
    int32_t (*ask)(int kind, size_t *unused, size_t *total) = cann_acl_symbol("aclrtGetMemInfo");
    size_t unused = 0, total = 0;
    /* A chip has one kind or the other, and gives zeros for the one that it lacks. */
    for (int kind = HBM; ask && kind >= DDR && !total; kind--)
        if (ask(kind, &unused, &total) != 0)
            return -1;
    return total ? (int64_t)unused : -1;
}

static const char *soc_name(void)
{
    const char *(*ask)(void) = cann_acl_symbol("aclrtGetSocName");
    return ask ? ask() : NULL;
}

/* ACL logs an error for a thread that has no device, so then it is not asked. */
static struct memory measure_memory(void)
{
    NO_CANCEL;
    struct memory memory = {process_resident_bytes(), -1, GE_PROF_NO_DEVICE};
    if (!session_is_initialised() || (memory.device = devices_current()) < 0)
        return memory;
    /* A loader may have set another device, from C++. */
    int32_t (*ask)(int32_t *) = cann_acl_symbol("aclrtGetDevice");
    if (!ask || ask(&memory.device) == 0)
        memory.device_free = free_bytes();
    return memory;
}

static struct load *new_load(const char *path, const void *data, size_t size, const char *name,
                             int32_t device)
{
    NO_CANCEL;
    session_resume();
    struct load *load = load_new(path, data, size, name, device < 0 ? devices_current() : device);
    if (!load)
        status_count_dropped(1);
    return load;
}

static uint64_t begin_timed(struct load *load)
{
    if (!load)
        return 0;
    const char *name = load->model.name;
    if (gate_allows(GATE_MONITOR))
        load->ticket = monitor_begin(&(struct beginning){WORK_LOAD, NO_SERIES, .text = name,
                                                         .size = name ? strlen(name) : 0});
    uint64_t number = loads_begin(load);
    journal_flush();
    loads_start_timing(number, measure_memory());
    return number;
}

/* Returns the model's id, as loads_end does. */
static uint32_t end(uint64_t load, struct load_outcome outcome, bool *is_sent)
{
    uint32_t ticket = loads_ticket(load), model_id = loads_end(load, outcome);
    bool failed = model_id == GE_PROF_NO_MODEL_ID;
    monitor_end(ticket, (struct ending){NO_SERIES, 1, .failure = failed ? "failed" : NULL});
    monitor_set_model(model_id, NO_SERIES);
    if (failed)
        store_note_facts();
    *is_sent = !failed && models_send(model_id);
    return model_id;
}

uint64_t ge_prof_load_begin(const char *path, const char *name, int32_t device)
{
    KEEP_ERRNO;
    return begin_timed(new_load(path, NULL, 0, name, device));
}

uint64_t ge_prof_load_begin_memory(const void *data, size_t size, const char *name, int32_t device)
{
    KEEP_ERRNO;
    return begin_timed(new_load(NULL, data, size, name, device));
}

uint32_t ge_prof_load_end(uint64_t load, uint32_t model_id, int64_t code, const char *error)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    uint64_t now = clock_raw_ns();
    bool is_sent;
    if ((code || error) && devices_current() >= 0)
        loads_explain(load, NULL, soc_name());
    return end(load, (struct load_outcome){model_id, code, error, now, measure_memory()}, &is_sent);
}

static bool report_untimed(struct load *load, uint32_t model_id)
{
    bool is_sent = false;
    if (load)
        end(loads_begin(load), (struct load_outcome){.model_id = model_id}, &is_sent);
    return is_sent;
}

bool model_calls_report_load(uint32_t model_id, const char *name)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    struct load *load = new_load(NULL, NULL, 0, name, GE_PROF_NO_DEVICE);
    if (!load || !loads_name_acls(load, model_id))
        return report_untimed(load, model_id);
    load_free(load);
    monitor_set_model(model_id, NO_SERIES);
    return models_send(model_id);
}

struct ge_prof_private_acl_load model_calls_before_acl(const struct ge_prof_private_source *source)
{
    KEEP_ERRNO;
    session_resume();
    struct load *load =
        source->is_member ? loads_new_member(GE_PROF_NO_MODEL_ID, source->bundle_id, source->index)
                          : NULL;
    if (!load &&
        !(load = new_load(source->path, source->data, source->size, NULL, GE_PROF_NO_DEVICE)))
        return (struct ge_prof_private_acl_load){0};
    uint64_t programs = loads_claim_for_acl(load, once_rank_load);
    if (programs) {
        load_free(load);
        return (struct ge_prof_private_acl_load){programs, true};
    }
    load->is_acls = true;
    return (struct ge_prof_private_acl_load){begin_timed(load), false};
}

void ge_prof_model_report_member(uint32_t model_id, uint32_t bundle_id, uint32_t index)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    session_resume();
    report_untimed(loads_new_member(model_id, bundle_id, index), model_id);
}

void model_calls_report_unload(uint32_t model_id)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    loads_unload(model_id, 0);
}

ge_prof_model **ge_prof_models_get(void)
{
    KEEP_ERRNO;
    return loads_copy();
}

void ge_prof_models_free(ge_prof_model **models)
{
    for (ge_prof_model **model = models; model && *model; model++)
        model_clear(*model);
    free(models);
}
