/* The exported calls that take records and names. */
#include "collector/exports.h"
#include "collector/faults.h"
#include "collector/names.h"
#include "collector/ring.h"
#include "collector/routes.h"

#include <string.h>

_Static_assert(sizeof(MsprofApi) == 40 && sizeof(MsprofEvent) == 40, "the ABI's sizes");
_Static_assert(sizeof(MsprofCompactInfo) == 64, "the ABI's size");
_Static_assert(sizeof(MsprofAdditionalInfo) == 256, "the ABI's size");

/* How every record starts. Callers' records need not be aligned. */
struct record_head {
    uint16_t magic, level;
    uint32_t type;
};

static int32_t store(uint16_t stream, const void *record, uint32_t length)
{
    enum ring_result result = ring_append((RingEntry){stream, (uint16_t)length, 1}, record);
    if (result == RING_STORED)
        return MSPROF_OK;
    return result == RING_CLOSED ? MSPROF_NOT_STARTED : MSPROF_FAILED;
}

static int32_t refuse(void)
{
    ring_count_refused(1);
    faults_report(NOT_OF_DISK, "a record with a wrong length or magic number was dropped");
    return MSPROF_FAILED;
}

static bool read_head(const void *record, struct record_head *head)
{
    return record && memcpy(head, record, sizeof *head) && head->magic == MSPROF_MAGIC;
}

static int32_t report_span(uint32_t aging, const void *record)
{
    struct record_head head;
    if (!read_head(record, &head))
        return refuse();
    return store(routes_for_span(aging, head.level, head.type), record, sizeof(MsprofApi));
}

/* A short record is padded with zeros by the writer, which spares the caller the copy. */
static int32_t report_info(uint32_t size, uint32_t aging, const void *record, uint32_t length)
{
    struct record_head head;
    if (length < offsetof(MsprofCompactInfo, data) || length > size || !read_head(record, &head))
        return refuse();
    return store(routes_for_info(size, aging, head.level, head.type), record, length);
}

int32_t MsprofReportApi(uint32_t aging, const MsprofApi *span)
{
    return report_span(aging, span);
}

int32_t MsprofReportEvent(uint32_t aging, const MsprofEvent *event)
{
    return report_span(aging, event);
}

int32_t MsprofReportCompactInfo(uint32_t aging, const void *record, uint32_t length)
{
    return report_info(sizeof(MsprofCompactInfo), aging, record, length);
}

int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *record, uint32_t length)
{
    return report_info(sizeof(MsprofAdditionalInfo), aging, record, length);
}

uint64_t MsprofGetHashId(const char *text, size_t length)
{
    return names_id(text, length);
}

int32_t MsprofRegTypeInfo(uint16_t level, uint32_t type, const char *name)
{
    if (!name)
        return -1;
    names_add_type(level, type, name, strlen(name));
    return MSPROF_OK;
}
