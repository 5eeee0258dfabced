#include "module/api/model_calls.h"

#include "module/base/status.h"
#include "module/models/model_records.h"
#include "module/models/models.h"
#include "module/private.h"
#include "module/session/devices.h"
#include "module/session/session.h"
#include "posix/threads.h"

#include <stdlib.h>

static uint64_t begin(const char *path, const void *data, size_t size, const char *name,
                      int32_t device)
{
    KEEP_ERRNO;
    session_resume();
    struct load *load = load_new(path, data, size, name, device < 0 ? devices_current() : device);
    if (!load) {
        status_count_dropped(1);
        return 0;
    }
    uint64_t number = models_begin(load);
    journal_flush();
    models_start_timing(number);
    return number;
}

uint64_t ge_prof_load_begin(const char *path, const char *name, int32_t device)
{
    return begin(path, NULL, 0, name, device);
}

uint64_t ge_prof_load_begin_memory(const void *data, size_t size, const char *name, int32_t device)
{
    return begin(NULL, data, size, name, device);
}

uint32_t ge_prof_load_end(uint64_t load, uint32_t model_id, int64_t code, const char *error)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    model_id = models_end(load, (struct load_outcome){model_id, code, error, .timed = true});
    if (model_id != GE_PROF_NO_MODEL_ID)
        model_records_send(model_id);
    return model_id;
}

bool model_calls_report_load(uint32_t model_id, const char *name)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    uint64_t load = begin(NULL, NULL, 0, name, GE_PROF_NO_DEVICE);
    model_id = models_end(load, (struct load_outcome){.model_id = model_id});
    return model_id != GE_PROF_NO_MODEL_ID && model_records_send(model_id);
}

void ge_prof_model_report_load(uint32_t model_id, const char *name)
{
    model_calls_report_load(model_id, name);
}

void ge_prof_model_report_unload(uint32_t model_id)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    models_unload(model_id);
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

void ge_prof_private_journal(const char *event, uint64_t ago_ns, const char *members)
{
    FLUSH_JOURNAL;
    struct instant now = clock_now();
    struct buffer copy = {0};
    buffer_add_text(&copy, members);
    session_resume();
    models_journal_other(event, (struct instant){now.wall_ns - ago_ns, now.raw_ns - ago_ns}, &copy);
}
