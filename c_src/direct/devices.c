#include "direct/devices.h"

#include "collector/capture.h"
#include "collector/commands.h"
#include "collector/faults.h"
#include "core/base/arrays.h"
#include "direct/channels.h"
#include "direct/history.h"
#include "direct/profapi.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

/* CANN's own collector adds these to any task time: a model's keypoints, and its fused operators.
 */
#define MODEL_DETAIL (0x40 | UINT64_C(1) << 63)
#define TASKS (MSPROF_SWITCH_TASK_TIME_L0 | MSPROF_SWITCH_RUNTIME_TRACE | MODEL_DETAIL)
#define DETAIL                                                                                     \
    (MSPROF_SWITCH_TASK_TIME_L1 | MSPROF_SWITCH_TASK_TIME_L2 | MSPROF_SWITCH_TASK_TIME_L3)

/* Kernels use the scheduler's channel too: it says where task ids wrap and where a model's runs
 * begin and end. */
static const struct kind_needs {
    enum kind kind;
    uint64_t switches;
    uint32_t channels[2];
} KINDS[] = {
    {KIND_KERNEL, TASKS, {CHANNEL_TASK_LOG, CHANNEL_SCHEDULER}},
    {KIND_API, MSPROF_SWITCH_ACL_API | MSPROF_SWITCH_TASK_TIME_L0, {0}},
    {KIND_RUNTIME_API, MSPROF_SWITCH_RUNTIME_API, {0}},
    {KIND_COMMUNICATION,
     TASKS | MSPROF_SWITCH_ACL_API | MSPROF_SWITCH_HCCL,
     {CHANNEL_TASK_LOG, CHANNEL_SCHEDULER}},
    {KIND_MARKER, 0, {CHANNEL_SCHEDULER}},
};
enum {
    KINDS_WITH_KEYPOINTS = KIND_KERNEL | KIND_COMMUNICATION | KIND_MARKER,
    NEEDS = 2 * COUNT(KINDS)
};

struct device {
    struct driver_device facts;
    unsigned kinds;
    uint64_t sent; /* the switches that the runtime has from us */
    bool running;
};

static struct {
    struct device all[MSPROF_MAX_DEVICES]; /* those that have a folder in this capture */
    unsigned count;
    bool any_ever_started;
    uint64_t detail;
    struct folder_part host;
    atomic_bool take_keypoints;
} devices;

unsigned devices_begin(const struct settings *settings, const struct folder_part *host)
{
    uint64_t on = settings->switches;
    devices.count = 0;
    devices.any_ever_started = false;
    devices.take_keypoints = false;
    devices.detail = on & DETAIL;
    devices.host = *host;
    return (on & MSPROF_SWITCH_TASK_TIME_L0 ? KIND_KERNEL : 0) |
           (on & MSPROF_SWITCH_ACL_API ? KIND_API : 0) |
           (on & MSPROF_SWITCH_RUNTIME_API ? KIND_RUNTIME_API : 0) |
           (on & MSPROF_SWITCH_HCCL ? KIND_COMMUNICATION : 0) |
           (on & MSPROF_SWITCH_MARKERS ? KIND_MARKER : 0);
}

static uint64_t switches_of(unsigned kinds)
{
    uint64_t switches = kinds & KIND_KERNEL ? devices.detail : 0;
    for (size_t i = 0; i < COUNT(KINDS); i++)
        switches |= kinds & KINDS[i].kind ? KINDS[i].switches : 0;
    return switches;
}

/* The channel that is need number `need` of these kinds, or 0. */
static uint32_t channel_of(unsigned kinds, size_t need)
{
    return kinds & KINDS[need / 2].kind ? KINDS[need / 2].channels[need % 2] : 0;
}

static int32_t release_channels(uint32_t id, unsigned kinds, size_t needs)
{
    int32_t result = MSPROF_OK;
    for (size_t need = 0; need < needs; need++)
        if (channel_of(kinds, need))
            result = first_of(result, channels_release(id, channel_of(kinds, need)));
    return result;
}

static int32_t acquire_channels(const struct device *device, unsigned kinds)
{
    for (size_t need = 0; need < NEEDS; need++) {
        uint32_t channel = channel_of(kinds, need);
        int32_t result = channel ? channels_acquire(&device->facts, channel) : MSPROF_OK;
        if (result) {
            release_channels(device->facts.id, kinds, need);
            return result;
        }
    }
    return MSPROF_OK;
}

static struct device *find(uint32_t id)
{
    for (struct device *device = devices.all; device < devices.all + devices.count; device++)
        if (device->facts.id == id)
            return device;
    return NULL;
}

static int write_folder(const struct driver_device *facts, const struct driver_anchor *anchor)
{
    struct folder_part part = devices.host;
    part.chip = facts->chip;
    int error =
        folder_rewrite_info(capture_folder(), &part); /* only now is the host's chip known */
    part.device = (int)facts->id;
    part.device_mhz = facts->counter_mhz;
    part.core_mhz = facts->core_mhz;
    part.cube_cores = facts->cube_cores;
    part.vector_cores = facts->vector_cores;
    part.device_ticks = anchor->counter;
    part.device_ns = anchor->device_ns;
    part.host_ticks += (uint64_t)((double)(anchor->raw_ns - part.raw_ns) *
                                  (part.host_mhz > 0 ? part.host_mhz / 1000 : 1));
    part.raw_ns = anchor->raw_ns;
    return error ? error : folder_begin_part(capture_folder(), &part);
}

/* A device that starts again in one capture keeps its first anchor, which its records rest on. */
static int32_t find_or_add(uint32_t id, struct device **found)
{
    struct driver_device facts;
    struct driver_anchor anchor;
    *found = find(id);
    int32_t result = *found && (*found)->running ? MSPROF_OK : driver_describe(id, &facts);
    if (result || *found)
        return result;
    int error = driver_read_anchor(id, &anchor);
    if (error)
        return faults_fail(MSPROF_FAILED, "the driver cannot read device %u's clock (error %d)", id,
                           error);
    error = devices.count < MSPROF_MAX_DEVICES ? write_folder(&facts, &anchor) : ENOSPC;
    if (error)
        return faults_fail(MSPROF_FAILED, "cannot write device %u's folder: %s", id,
                           strerror(error));
    *found = &devices.all[devices.count++];
    **found = (struct device){.facts = facts};
    return MSPROF_OK;
}

static void set_kinds(struct device *device, unsigned kinds)
{
    device->kinds = kinds;
    unsigned all = 0;
    for (unsigned i = 0; i < devices.count; i++)
        all |= devices.all[i].kinds;
    devices.take_keypoints = all & KINDS_WITH_KEYPOINTS;
}

/* Our own listeners hear of L0 only where there are task times to go with it. */
static void tell_listeners(struct device *device, bool running)
{
    uint64_t switches = switches_of(device->kinds);
    if (!(device->kinds & (KIND_KERNEL | KIND_COMMUNICATION)))
        switches &= ~(uint64_t)MSPROF_SWITCH_TASK_TIME_L0;
    device->running = running;
    if (!history_is_on())
        commands_send(running ? MSPROF_COMMAND_START : MSPROF_COMMAND_STOP, switches,
                      &device->facts.id);
}

static int32_t send_start(struct device *device)
{
    uint64_t wanted = switches_of(device->kinds);
    if (wanted == device->sent)
        return MSPROF_OK;
    device->sent = wanted; /* even if it fails: some may have heard it */
    return profapi_command(MSPROF_COMMAND_START, device->facts.id,
                           wanted | MSPROF_SWITCH_REPORT_LOADED);
}

static int32_t send_stops(void)
{
    int32_t result = MSPROF_OK;
    for (struct device *device = devices.all; device < devices.all + devices.count; device++) {
        if (device->sent)
            result = first_of(result,
                              profapi_command(MSPROF_COMMAND_STOP, device->facts.id, device->sent));
        device->sent = 0;
    }
    return result;
}

/* The runtime and GE take a STOP for one device as the end for all. And GE reports the loaded
 * models once between STOPs, at the level of the first START. So a switch that goes off, or a level
 * that rises, means a STOP for every device and then a START for each. */
static int32_t send_anew(void)
{
    int32_t result = send_stops();
    for (unsigned i = 0; i < devices.count; i++)
        result = first_of(result, send_start(&devices.all[i]));
    return result;
}

static uint64_t all_sent(void)
{
    uint64_t sent = 0;
    for (unsigned i = 0; i < devices.count; i++)
        sent |= devices.all[i].sent;
    return sent;
}

int32_t devices_start(uint32_t id, unsigned kinds)
{
    struct device *device;
    int32_t result = find_or_add(id, &device);
    if (result)
        return result;
    unsigned before = device->kinds, added = kinds & ~before;
    if (!added && device->running)
        return MSPROF_OK;
    /* Channels first, so that no task is launched under our switches and then not logged. */
    result = acquire_channels(device, added);
    if (result)
        return result;
    set_kinds(device, before | added);
    bool level_rises = all_sent() && (switches_of(added) & ~all_sent() & (TASKS | DETAIL));
    result = level_rises ? send_anew() : send_start(device);
    if (result) {
        set_kinds(device, before);
        send_anew();
        release_channels(id, added, NEEDS);
        return result;
    }
    devices.any_ever_started = true;
    tell_listeners(device, true);
    return MSPROF_OK;
}

static int32_t stop(struct device *device, unsigned kinds, bool tell_runtime)
{
    uint32_t id = device->facts.id;
    unsigned removed = kinds & device->kinds, left = device->kinds & ~kinds;
    if (!device->running || (!removed && left))
        return MSPROF_OK;
    if (!left)
        tell_listeners(device, false);
    set_kinds(device, left);
    int32_t result = tell_runtime && device->sent != switches_of(left) ? send_anew() : MSPROF_OK;
    result = first_of(result, release_channels(id, removed, NEEDS));
    if (left)
        tell_listeners(device, true);
    else
        folder_end_part(capture_folder(), (int)id);
    return result;
}

int32_t devices_stop(uint32_t id, unsigned kinds)
{
    struct device *device = find(id);
    return device ? stop(device, kinds, true) : MSPROF_OK;
}

int32_t devices_stop_all(bool tell_runtime)
{
    int32_t result = tell_runtime ? send_stops() : MSPROF_OK;
    for (unsigned i = 0; i < devices.count; i++)
        result = first_of(result, stop(&devices.all[i], ALL_KINDS, false));
    return result;
}

bool devices_have_switches_on(void)
{
    return all_sent();
}

int32_t devices_flush(uint32_t id, unsigned kinds)
{
    const struct device *device = find(id);
    int32_t result = MSPROF_OK;
    for (size_t need = 0; device && need < NEEDS; need++)
        if (channel_of(kinds & device->kinds, need))
            result = first_of(result, channels_flush(id, channel_of(kinds, need)));
    return result;
}

bool devices_any_ever_started(void)
{
    return devices.any_ever_started;
}

bool devices_take_keypoints(void)
{
    return devices.take_keypoints;
}
