#include "direct/intake.h"

#include "collector/exports.h"
#include "collector/faults.h"
#include "collector/names.h"
#include "core/base/arrays.h"
#include "core/base/clocks.h"
#include "core/base/locks.h"
#include "direct/driver.h"
#include "direct/profapi.h"

#include <string.h>

#define IN_DATA(type, field) (offsetof(MsprofCompactInfo, data) + offsetof(type, field))
enum { ASKED_SLOTS = 1024, MAX_CALLBACK_KIND = 32, NODE_FUSION_INFO = 2 };
/* Where records whose structs we do not declare have the ids of names. */
enum {
    STEP_NAME = 24,
    STEP_GROUP = 40,
    ALGORITHM = 26,
    GROUP = 42,
    GRAPH_OP = 48,
    GRAPH_OP_TYPE = 56
};

static struct {
    atomic_bool uses_ticks;
    void (*_Atomic on_device)(uint32_t device, bool open);
    bool is_set[MAX_CALLBACK_KIND];      /* under the life-cycle lock */
    _Atomic uint64_t asked[ASKED_SLOTS]; /* ids that CANN has no text for either */
} intake;

/* GE keeps the ids of names for the whole process, so it uses many that were hashed before us. */
static void learn_name(const void *record, size_t offset)
{
    uint64_t id;
    memcpy(&id, (const char *)record + offset, sizeof id);
    if (id == 0 || id == UINT64_MAX || names_has(id))
        return;
    _Atomic uint64_t *slot = &intake.asked[id % ASKED_SLOTS];
    if (*slot == id)
        return;
    KEEP_ERRNO;
    profapi_look_up(id, names_add);
    *slot = id;
}

static void learn_names_in(const void *record, uint32_t length)
{
    static const struct {
        uint16_t level;
        uint32_t type;
        size_t offset;
    } places[] = {
        {MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_TASK_TRACK, IN_DATA(MsprofRuntimeTrack, kernelName)},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_BASIC_INFO, IN_DATA(MsprofNodeBasicInfo, opName)},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_BASIC_INFO, IN_DATA(MsprofNodeBasicInfo, opType)},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_TENSOR_INFO, IN_DATA(MsprofNodeBasicInfo, opName)},
        {MSPROF_LEVEL_NODE, NODE_FUSION_INFO, IN_DATA(MsprofNodeBasicInfo, opName)},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_CONTEXT_ID_INFO, IN_DATA(MsprofNodeBasicInfo, opName)},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_HCCL_OP_INFO, ALGORITHM},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_HCCL_OP_INFO, GROUP},
        {MSPROF_LEVEL_COMMUNICATION, MSPROF_COMMUNICATION_INFO, STEP_NAME},
        {MSPROF_LEVEL_COMMUNICATION, MSPROF_COMMUNICATION_INFO, STEP_GROUP},
        {MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_CAPTURE_OP_INFO, GRAPH_OP},
        {MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_CAPTURE_OP_INFO, GRAPH_OP_TYPE},
        {MSPROF_LEVEL_MODEL, MSPROF_MODEL_GRAPH_ID_MAP, IN_DATA(MsprofGraphIdInfo, modelName)},
        {MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXEOM, IN_DATA(MsprofExeomLoadInfo, modelName)},
    };
    MsprofCompactInfo head;
    if (!record || length < sizeof head)
        return;
    memcpy(&head, record, offsetof(MsprofCompactInfo, data));
    for (size_t i = 0; i < COUNT(places); i++)
        if (places[i].level == head.level && places[i].type == head.type)
            learn_name(record, places[i].offset);
}

/* Each returns success: the runtime may fail the program's own call over a profiler's error. */
static int32_t take_span(uint32_t aging, const MsprofApi *span)
{
    if (span && (span->level == MSPROF_LEVEL_NODE || span->level == MSPROF_LEVEL_COMMUNICATION))
        learn_name(span, offsetof(MsprofApi, itemId));
    MsprofReportApi(aging, span);
    return MSPROF_OK;
}

static int32_t take_event(uint32_t aging, const MsprofEvent *event)
{
    MsprofReportEvent(aging, event);
    return MSPROF_OK;
}

static int32_t take_compact(uint32_t aging, const void *record, uint32_t length)
{
    learn_names_in(record, length);
    MsprofReportCompactInfo(aging, record, length);
    return MSPROF_OK;
}

static int32_t take_additional(uint32_t aging, const void *record, uint32_t length)
{
    learn_names_in(record, length);
    MsprofReportAdditionalInfo(aging, record, length);
    return MSPROF_OK;
}

static int32_t take_type_name(uint16_t level, uint32_t type, const char *name, size_t length)
{
    if (name)
        names_add_type(level, type, name, strnlen(name, length));
    return MSPROF_OK;
}

static int32_t take_device_state(const void *state, uint32_t length)
{
    struct {
        uint32_t chip, device;
        uint8_t open;
    } change;
    if (!state || length < sizeof change)
        return MSPROF_OK;
    memcpy(&change, state, sizeof change);
    atomic_load (&intake.on_device)(change.device, change.open);
    return MSPROF_OK;
}

static int8_t say_whether_ticks(void)
{
    return (int8_t)intake.uses_ticks;
}

static int32_t set(enum tool_callback kind, void *function)
{
    int32_t result = profapi_set_callback(kind, function);
    intake.is_set[kind] = result == MSPROF_OK;
    return result;
}

/* CANN fixes the unit at its clock's first use, for the whole process. We offer what its own
 * collector would choose, so as not to spoil a later capture of that, and then see what holds. */
int32_t intake_learn_clock(struct folder_part *host)
{
    double mhz = driver_host_mhz();
    intake.uses_ticks = mhz > 0;
    int32_t result = set(TOOL_USES_TICKS, (void *)say_whether_ticks);
    if (result)
        return result;
    profapi_clock();
    uint64_t before = clock_raw_ns(), stamp = profapi_clock(), after = clock_raw_ns();
    bool is_ns = before <= stamp && stamp <= after;
    host->raw_ns = before + (after - before) / 2;
    host->host_ticks = is_ns ? host->raw_ns : stamp;
    host->host_mhz = is_ns ? 0 : mhz > 0 ? mhz : (double)NS_PER_US;
    return MSPROF_OK;
}

int32_t intake_connect(void (*on_device)(uint32_t device, bool open))
{
    /* The device callback comes last, since setting it starts the devices that are open. */
    static const struct {
        enum tool_callback kind;
        void *function;
    } callbacks[] = {
        {TOOL_HASH, (void *)names_id},
        {TOOL_TYPE_NAME, (void *)take_type_name},
        {TOOL_SPAN, (void *)take_span},
        {TOOL_EVENT, (void *)take_event},
        {TOOL_COMPACT, (void *)take_compact},
        {TOOL_ADDITIONAL, (void *)take_additional},
        {TOOL_DEVICE_STATE, (void *)take_device_state},
    };
    intake.on_device = on_device;
    for (size_t i = 0; i < ASKED_SLOTS; i++)
        intake.asked[i] = 0;
    int32_t result = MSPROF_OK;
    for (size_t i = 0; i < COUNT(callbacks) && !result; i++)
        result = set(callbacks[i].kind, callbacks[i].function);
    return result;
}

int32_t intake_disconnect(void)
{
    int32_t first = MSPROF_OK;
    for (int kind = MAX_CALLBACK_KIND - 1; kind >= 0; kind--) {
        int32_t result = intake.is_set[kind] ? profapi_set_callback(kind, NULL) : MSPROF_OK;
        if (result) /* once more, since a callback that stays takes other captures' records */
            profapi_set_callback(kind, NULL);
        intake.is_set[kind] = false;
        first = first_of(first, result);
    }
    return first;
}
