#include "direct/driver.h"

#include "collector/faults.h"
#include "core/base/arrays.h"
#include "core/base/clocks.h"
#include "direct/symbols.h"
#include "msprof_abi.h"

#include <stddef.h>
#include <stdlib.h>

enum {
    STOPPED_ALREADY = -4,
    WRONG_STATE = 30, /* for a start, this process has it; for a stop, it does not */
    NOT_SUPPORTED = -7,
    HAL_NOT_SUPPORTED = 0xFFFE,
    MAX_LISTED_CHANNELS = 160,
    FIRST_API_WITH_HOST_KHZ = 0x071905,
    PERIOD = 20,
    DAVID = 15,
};
enum item { VERSION = 1, COUNTER = 13, MONOTONIC_NS = 14, HOST_KHZ = 24, DEVICE_KHZ = 25 };

struct channel_list {
    uint32_t chip, count;
    struct {
        char name[32];
        uint32_t type, id;
    } channels[MAX_LISTED_CHANNELS];
};

struct start_settings {
    uint32_t channel_type, period, real_time;
    const void *words;
    uint32_t size;
};

static struct hal {
    int (*count_devices)(uint32_t *count);
    int (*list_devices)(uint32_t *ids, uint32_t capacity);
    int (*device_info)(uint32_t device, int32_t module, int32_t item, int64_t *value);
    int (*list_channels)(uint32_t device, struct channel_list *list);
    int (*start)(uint32_t device, uint32_t channel, struct start_settings *settings);
    int (*stop)(uint32_t device, uint32_t channel);
    int (*poll)(struct driver_ready *ready, int capacity, int timeout_s);
    int (*read)(uint32_t device, uint32_t channel, char *buffer, uint32_t size);
    int (*flush)(uint32_t device, uint32_t channel, uint32_t *ready); /* these may be NULL */
    int (*api_version)(int32_t *version);
} hal;

int32_t driver_load(void)
{
    static struct symbols library = {
        .file = "libascend_hal.so",
        .remedy = "install the Ascend driver, and put its lib64/driver on LD_LIBRARY_PATH"};
    static const struct symbol wanted[] = {
        {"drvGetDevNum", &hal.count_devices, true},
        {"drvGetDevIDs", &hal.list_devices, true},
        {"halGetDeviceInfo", &hal.device_info, true},
        {"prof_drv_get_channels", &hal.list_channels, true},
        {"prof_drv_start", &hal.start, true},
        {"prof_stop", &hal.stop, true},
        {"prof_channel_poll", &hal.poll, true},
        {"prof_channel_read", &hal.read, true},
        {"halProfDataFlush", &hal.flush, false},
        {"halGetAPIVersion", &hal.api_version, false},
        {0},
    };
    return symbols_resolve(&library, wanted);
}

static int list_online(uint32_t ids[MSPROF_MAX_DEVICES], uint32_t *count)
{
    int error = hal.count_devices(count);
    if (error || *count > MSPROF_MAX_DEVICES)
        return error ? error : -1;
    return *count ? hal.list_devices(ids, *count) : 0;
}

static int32_t check_online(uint32_t id)
{
    uint32_t ids[MSPROF_MAX_DEVICES], count = 0;
    int error = list_online(ids, &count);
    if (error)
        return faults_fail(MSPROF_FAILED, "the driver cannot list its devices (error %d)", error);
    for (uint32_t i = 0; i < count; i++)
        if (ids[i] == id)
            return MSPROF_OK;
    return faults_fail(MSPROF_FAILED,
                       "device %u is offline: it is not among the driver's %u; check npu-smi info",
                       id, count);
}

static int read_item(uint32_t id, enum item item, int64_t *value)
{
    return hal.device_info(id, 0, (int32_t)item, value);
}

/* msprof exports no timeline without these, though it needs them only for counters, of which we
 * have none. So where the driver does not say, nominal figures serve. */
static void describe_cores(struct driver_device *device)
{
    enum { CUBE = 4, VECTOR = 7, CORES = 3, MHZ = 4 };
    const struct {
        int32_t module, item;
        unsigned nominal, *figure;
    } figures[] = {{CUBE, MHZ, 1000, &device->core_mhz},
                   {CUBE, CORES, 1, &device->cube_cores},
                   {VECTOR, CORES, 0, &device->vector_cores}};
    for (size_t i = 0; i < COUNT(figures); i++) {
        int64_t value = 0;
        int error = hal.device_info(device->id, figures[i].module, figures[i].item, &value);
        *figures[i].figure = !error && value > 0 ? (unsigned)value : figures[i].nominal;
    }
}

int32_t driver_describe(uint32_t id, struct driver_device *device)
{
    static const struct driver_device chips[] = {
        {.chip = 5, .log_record_size = 64, .counter_mhz = 50},
        {.chip = 7, .log_record_size = 64, .counter_mhz = 48},
        {.chip = DAVID, .log_record_size = 32, .counter_mhz = 1000},
    };
    int32_t result = check_online(id);
    if (result)
        return result;
    int64_t version = 0, khz = 0;
    int error = read_item(id, VERSION, &version);
    if (error)
        return faults_fail(MSPROF_FAILED, "the driver cannot name device %u's chip (error %d)", id,
                           error);
    unsigned chip = (unsigned)(version >> 8 & 0xFF);
    for (size_t i = 0; i < COUNT(chips); i++) {
        if (chips[i].chip != chip)
            continue;
        *device = chips[i];
        device->id = id;
        describe_cores(device);
        if (read_item(id, DEVICE_KHZ, &khz) == 0 && khz > 0) /* older drivers do not say */
            device->counter_mhz = (double)khz / 1000;
        return MSPROF_OK;
    }
    return faults_fail(
        MSPROF_FAILED,
        "device %u has the unsupported chip type %u, where direct needs a 910B, a 310B or "
        "type 15; set \"collector\" to \"cann\"",
        id, chip);
}

/* Of a few readings, the quickest says best when it was taken. */
int driver_read_anchor(uint32_t id, struct driver_anchor *anchor)
{
    enum { READINGS = 3 };
    uint64_t quickest = UINT64_MAX;
    int64_t device_ns = 0;
    read_item(id, MONOTONIC_NS, &device_ns); /* for the record only */
    for (int i = 0; i < READINGS; i++) {
        int64_t counter = 0;
        uint64_t before = clock_raw_ns();
        int error = read_item(id, COUNTER, &counter);
        uint64_t took = clock_raw_ns() - before;
        if (error)
            return error;
        if (took < quickest) {
            quickest = took;
            *anchor =
                (struct driver_anchor){before + took / 2, (uint64_t)counter, (uint64_t)device_ns};
        }
    }
    return 0;
}

double driver_host_mhz(void)
{
    uint32_t ids[MSPROF_MAX_DEVICES], count = 0;
    int32_t version = 0;
    int64_t khz = 0;
    if (!hal.api_version || hal.api_version(&version) != 0 || version < FIRST_API_WITH_HOST_KHZ)
        return 0;
    uint32_t any = list_online(ids, &count) == 0 && count ? ids[0] : 0;
    return read_item(any, HOST_KHZ, &khz) == 0 && khz > 0 ? (double)khz / 1000 : 0;
}

static int32_t check_listed(uint32_t device, uint32_t channel)
{
    struct channel_list list = {0};
    int error = hal.list_channels(device, &list);
    if (error)
        return faults_fail(MSPROF_FAILED, "the driver cannot list device %u's channels (error %d)",
                           device, error);
    for (uint32_t i = 0; i < list.count && i < MAX_LISTED_CHANNELS; i++)
        if (list.channels[i].id == channel)
            return MSPROF_OK;
    return faults_fail(
        MSPROF_FAILED,
        "device %u offers no channel %u here, as in some containers; set \"collector\" to \"cann\"",
        device, channel);
}

/* The driver passes on the device's own "busy", 13. It turns the older -3 and -8 into 7, its code
 * for any inner error. */
static bool means_busy(int error)
{
    return error == 13 || error == 7 || error == -3 || error == -8 || error == WRONG_STATE;
}

int32_t driver_start(const struct driver_device *device, uint32_t channel)
{
    /* Each word switches one thing on: keypoints and block counts; task and sub-task logs. */
    uint32_t scheduler[9] = {[0] = PERIOD, [6] = 1, [8] = 1}, task_log[11] = {[0] = 1, [6] = 1};
    int32_t result = check_listed(device->id, channel);
    if (result)
        return result;
    bool is_log = channel == CHANNEL_TASK_LOG;
    struct start_settings settings = {
        .period = device->chip == DAVID ? 0 : PERIOD,
        .real_time = 1,
        .words = is_log ? task_log : scheduler,
        .size = is_log ? sizeof task_log : sizeof scheduler,
    };
    int error = hal.start(device->id, channel, &settings);
    if (!error)
        return MSPROF_OK;
    if (means_busy(error))
        return faults_fail(DRIVER_BUSY,
                           "channel %u of device %u is busy (error %d); only one profiler, in one "
                           "process, can use a device at a time",
                           channel, device->id, error);
    return faults_fail(MSPROF_FAILED, "channel %u of device %u did not start (error %d)", channel,
                       device->id, error);
}

int32_t driver_stop(uint32_t device, uint32_t channel)
{
    int error = hal.stop(device, channel);
    if (!error || error == WRONG_STATE || error == STOPPED_ALREADY)
        return MSPROF_OK;
    return faults_fail(MSPROF_FAILED, "channel %u of device %u did not stop (error %d)", channel,
                       device, error);
}

int32_t driver_flush(uint32_t device, uint32_t channel, uint32_t *ready)
{
    *ready = 0;
    int error = hal.flush ? hal.flush(device, channel, ready) : 0;
    if (!error || error == NOT_SUPPORTED || error == HAL_NOT_SUPPORTED || error == STOPPED_ALREADY)
        return MSPROF_OK;
    return faults_fail(MSPROF_FAILED, "channel %u of device %u was not flushed (error %d)", channel,
                       device, error);
}

int driver_read(uint32_t device, uint32_t channel, char *buffer, uint32_t size)
{
    int got = hal.read(device, channel, buffer, size);
    return got == STOPPED_ALREADY ? 0 : got;
}

int driver_poll(struct driver_ready *ready, int capacity, int timeout_s)
{
    return hal.poll(ready, capacity, timeout_s);
}
