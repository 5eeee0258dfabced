#include "module/models/model_records.h"

#include "module/link/gate.h"
#include "module/models/failure_record.h"
#include "module/models/models.h"
#include "posix/clocks.h"
#include "text/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Nano's ring holds 512 records, and it keeps up with 10,000 a second. */
#define PACE_NS (125 * NS_PER_US)
#define BURST_NS (200 * PACE_NS)

static void keep_pace(void)
{
    static _Atomic uint64_t booked_until;
    uint64_t now = clock_raw_ns(), before = booked_until, after;
    do
        after = (before > now ? before : now) + PACE_NS;
    while (!atomic_compare_exchange_weak(&booked_until, &before, after));
    for (; now + BURST_NS < after; now = clock_raw_ns())
        clock_sleep_ns(after - now - BURST_NS);
}

static int32_t send_span(const struct library *library, const struct model_record *model)
{
    MsprofApi span = {
        .magicNumber = MSPROF_MAGIC,
        .level = MSPROF_LEVEL_MODEL,
        .type = MSPROF_MODEL_LOAD,
        .threadId = model->thread,
        .beginTime = model->begin_raw_ns,
        .endTime = model->end_raw_ns,
        .itemId = model->model_id,
    };
    return library->report_api(MSPROF_UNAGING, &span);
}

/* The vendor's analyser names a model only from a record inside its ModelLoad span. */
static int32_t send_record(const struct library *library, const struct model_record *model)
{
    char number[16], name[LOAD_MAX_TEXT + 1];
    (void)snprintf(number, sizeof number, "%u", model->model_id);
    const char *given = model->name ? model->name : number;
    size_t size = strlen(given);
    name[utf8_copy_line(name, LOAD_MAX_TEXT, &given, &size)] = '\0';
    bool in_span = library->traits->takes_spans;
    MsprofExeomLoadInfo load = {.modelId = model->model_id,
                                .modelName = library->hash(name, strlen(name))};
    MsprofAdditionalInfo record = {
        .magicNumber = MSPROF_MAGIC,
        .level = MSPROF_LEVEL_MODEL,
        .type = MSPROF_MODEL_EXEOM,
        .threadId = in_span ? model->thread : gate_this_thread()->tid,
        .dataLen = sizeof load,
        .timeStamp = in_span ? (model->begin_raw_ns + model->end_raw_ns) / 2 : library->clock(),
    };
    memcpy(record.data, &load, sizeof load);
    return library->report_additional(MSPROF_UNAGING, &record, sizeof record);
}

static bool send_one(const struct model_record *model)
{
    if (gate.library->traits->small_ring)
        keep_pace();
    struct gate_pass pass = gate_enter(GATE_RECORDING, false);
    const struct library *library = pass.library;
    if (!library)
        return true;
    int32_t span = MSPROF_OK, record = MSPROF_OK;
    if (model->capture == gate.capture) { /* a newer capture asks for the model itself */
        span = model->wants_span ? send_span(library, model) : MSPROF_OK;
        record = model->wants_record ? send_record(library, model) : MSPROF_OK;
    }
    gate_leave(pass);
    gate_count_refused(library, span);
    gate_count_refused(library, record);
    return span == MSPROF_OK && record == MSPROF_OK;
}

bool model_records_send(uint32_t model_id)
{
    if (!gate_allows(GATE_RECORDING))
        return true;
    size_t count;
    struct model_record *records = models_claim(model_id, &count);
    bool accepted = true;
    for (size_t i = 0; i < count; i++) {
        accepted &= send_one(&records[i]);
        free(records[i].name);
    }
    free(records);
    return accepted;
}

void model_records_send_all(void)
{
    model_records_send(GE_PROF_NO_MODEL_ID);
}

void model_records_send_execution(const struct library *library, uint32_t model_id, uint64_t begin,
                                  uint64_t end, bool failed)
{
    MsprofApi record = {
        .magicNumber = MSPROF_MAGIC,
        .level = MSPROF_LEVEL_MODEL,
        .type = MSPROF_MODEL_EXECUTE,
        .threadId = gate_thread.tid,
        .reserve = failed ? FAILURE_TYPE : 0,
        .beginTime = begin,
        .endTime = end,
        .itemId = model_id,
    };
    int32_t result = library->report_api(MSPROF_AGING, &record);
    if (result != MSPROF_OK)
        gate_count_refused(library, result);
}

void model_records_send_failure(const struct library *library, uint32_t model_id, uint64_t begin,
                                uint64_t end, const char *error)
{
    KEEP_ERRNO;
    FailureInfo failure = {end, model_id, library->traits->takes_spans, ""};
    size_t size = strlen(error);
    utf8_copy_clean(failure.error, sizeof failure.error - 1, &error, &size);
    MsprofAdditionalInfo record = {
        .magicNumber = MSPROF_MAGIC,
        .level = MSPROF_LEVEL_MODEL,
        .type = FAILURE_TYPE,
        .threadId = gate_thread.tid,
        .dataLen = sizeof failure,
        .timeStamp = begin,
    };
    _Static_assert(sizeof failure == sizeof record.data, "it fills the payload");
    memcpy(record.data, &failure, sizeof failure);
    gate_count_refused(library, library->report_additional(MSPROF_AGING, &record, sizeof record));
}
