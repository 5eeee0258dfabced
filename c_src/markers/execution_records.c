#include "markers/execution_records.h"

#include "core/base/utf8.h"
#include "core/gate.h"
#include "markers/failure_record.h"
#include "markers/request_record.h"

#include <string.h>

void execution_records_send(const struct library *library, uint32_t model_id, uint64_t begin,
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

/* A record of a type that only ge_prof knows. */
static void send_own(const struct library *library, uint32_t type, uint64_t stamp,
                     const void *payload, uint32_t size)
{
    MsprofAdditionalInfo record = {
        .magicNumber = MSPROF_MAGIC,
        .level = MSPROF_LEVEL_MODEL,
        .type = type,
        .threadId = gate_thread.tid,
        .dataLen = size,
        .timeStamp = stamp,
    };
    memcpy(record.data, payload, size);
    gate_count_refused(library, library->report_additional(MSPROF_AGING, &record, sizeof record));
}

void execution_records_send_failure(const struct library *library, uint32_t model_id,
                                    uint64_t begin, uint64_t end, const char *error)
{
    KEEP_ERRNO;
    FailureInfo failure = {end, model_id, library->traits->takes_spans, ""};
    size_t size = strlen(error);
    utf8_copy_clean(failure.error, sizeof failure.error - 1, &error, &size);
    _Static_assert(sizeof failure == sizeof((MsprofAdditionalInfo *)0)->data,
                   "it fills the payload");
    send_own(library, FAILURE_TYPE, begin, &failure, sizeof failure);
}

void execution_records_send_request_id(const struct library *library, uint64_t range,
                                       uint64_t begin, const char *id)
{
    RequestInfo info = {range, ""};
    size_t size = strnlen(id, sizeof info.id);
    utf8_copy_clean(info.id, sizeof info.id - 1, &id, &size);
    send_own(library, REQUEST_TYPE, begin, &info, sizeof info);
}
