#include "markers/execution_records.h"

#include "core/base/utf8.h"
#include "core/gate.h"
#include "markers/failure_record.h"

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

void execution_records_send_failure(const struct library *library, uint32_t model_id,
                                    uint64_t begin, uint64_t end, const char *error)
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
