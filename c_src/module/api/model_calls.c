#include "module/api/model_calls.h"

#include "cann/libraries.h"
#include "module/base/process.h"
#include "module/base/status.h"
#include "module/link/gate.h"
#include "module/models/model_records.h"
#include "module/models/models.h"
#include "module/monitor/monitor.h"
#include "module/private.h"
#include "module/session/devices.h"
#include "module/session/session.h"
#include "posix/threads.h"

#include <stdlib.h>
#include <string.h>

/* ACL logs an error for a thread that has no device, so then it is not asked. */
static struct memory measure_memory(void)
{
    NO_CANCEL;
    bool asks_acl = session_is_initialised() && devices_current() >= 0;
    return (struct memory){process_resident_bytes(), asks_acl ? cann_free_bytes() : -1};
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
    uint64_t number = models_begin(load);
    journal_flush();
    models_start_timing(number, measure_memory());
    return number;
}

/* Returns the model's id, as models_end does. */
static uint32_t end(uint64_t load, struct load_outcome outcome, bool *is_sent)
{
    uint32_t ticket = models_ticket(load), model_id = models_end(load, outcome);
    bool failed = model_id == GE_PROF_NO_MODEL_ID;
    monitor_end(ticket, (struct ending){NO_SERIES, 1, .failure = failed ? "failed" : NULL});
    monitor_set_model(model_id, NO_SERIES);
    *is_sent = !failed && model_records_send(model_id);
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
        models_explain(load, NULL, cann_soc_name());
    return end(load, (struct load_outcome){model_id, code, error, now, measure_memory()}, &is_sent);
}

static bool report_untimed(struct load *load, uint32_t model_id)
{
    bool is_sent = false;
    if (load)
        end(models_begin(load), (struct load_outcome){.model_id = model_id}, &is_sent);
    return is_sent;
}

bool model_calls_report_load(uint32_t model_id, const char *name)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    struct load *load = new_load(NULL, NULL, 0, name, GE_PROF_NO_DEVICE);
    if (!load || !models_name_acls(load, model_id))
        return report_untimed(load, model_id);
    load_free(load);
    monitor_set_model(model_id, NO_SERIES);
    return model_records_send(model_id);
}

struct ge_prof_private_acl_load model_calls_before_acl(const struct ge_prof_private_source *source)
{
    KEEP_ERRNO;
    session_resume();
    struct load *load =
        source->is_member ? models_new_member(GE_PROF_NO_MODEL_ID, source->bundle_id, source->index)
                          : NULL;
    if (!load &&
        !(load = new_load(source->path, source->data, source->size, NULL, GE_PROF_NO_DEVICE)))
        return (struct ge_prof_private_acl_load){0};
    uint64_t programs = models_claim_for_acl(load);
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
    report_untimed(models_new_member(model_id, bundle_id, index), model_id);
}

void ge_prof_model_report_load(uint32_t model_id, const char *name)
{
    model_calls_report_load(model_id, name);
}

void ge_prof_model_report_unload(uint32_t model_id)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    models_unload(model_id, 0);
}

ge_prof_model **ge_prof_models_get(void)
{
    KEEP_ERRNO;
    return models_copy();
}

void ge_prof_models_free(ge_prof_model **models)
{
    for (ge_prof_model **model = models; model && *model; model++)
        model_clear(*model);
    free(models);
}
