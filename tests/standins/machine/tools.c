/* libprofapi.so as a tool sees it: callbacks that take the records, commands passed on, and just
 * enough of CANN's own collector to compete for the channels. */
#include "machine.h"
#include "msprof_abi.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { KINDS = 17, SPAN = 9, EVENT = 10, USES_TICKS = 13, DEVICE_STATE = 16, MAX_NAMES = 4096 };

static void *_Atomic callbacks[KINDS];
static MsprofControlFn *_Atomic listener;
static _Atomic uint64_t switches[MACHINE_DEVICES], first_switches;
static atomic_bool is_open[MACHINE_DEVICES], cann_is_capturing;
static struct {
    uint64_t id;
    char *text;
} names[MAX_NAMES];
static atomic_size_t name_count;
static struct {
    atomic_bool is_open, has_buffers, ever_opened, started[MACHINE_DEVICES];
    atomic_int channels;
} cann;

int prof_drv_start(uint32_t device, uint32_t id, const void *settings);

int machine_callbacks(void)
{
    int count = 0;
    for (int kind = 0; kind < KINDS; kind++)
        count += callbacks[kind] != NULL;
    return count;
}

void *machine_callback(int kind)
{
    return callbacks[kind];
}

uint64_t machine_switches(uint32_t device)
{
    return switches[device];
}

uint64_t machine_first_switches(void)
{
    return first_switches;
}

void machine_know_name(uint64_t id, const char *text)
{
    if (name_count == MAX_NAMES)
        abort();
    names[name_count].id = id;
    names[name_count].text = strdup(text);
    name_count++;
}

static void tell_tool(uint32_t device, bool open)
{
    int32_t (*tell)(const void *, uint32_t) = callbacks[DEVICE_STATE];
    const uint32_t state[] = {0, device, open};
    if (tell)
        tell(state, sizeof state);
}

/* The tool hears first. CANN then tries its channels, once, and only after that sends INIT. */
void machine_open_device(uint32_t device, bool open)
{
    is_open[device] = open;
    tell_tool(device, open);
    if (!open || !cann.is_open || atomic_exchange(&cann.started[device], true))
        return;
    cann.channels += prof_drv_start(device, TASK_LOG, "") == 0;
    cann.channels += prof_drv_start(device, SCHEDULER, "") == 0;
    machine_command(MSPROF_COMMAND_INIT);
    machine_command(MSPROF_COMMAND_START);
}

/* While a capture is open any text is ignored. Otherwise even a refused one takes the buffers. */
EXPORT int32_t MsprofInit(uint32_t kind, void *text, uint32_t length)
{
    if (!dlopen("libprofimpl.so", RTLD_NOW))
        abort();
    if (kind == MSPROF_INIT_NO_CONFIG || cann.is_open)
        return MSPROF_OK;
    cann.has_buffers = true;
    if (!text || !length)
        return MSPROF_BAD_CONFIG;
    cann.is_open = cann.ever_opened = true;
    return MSPROF_OK;
}

EXPORT int32_t MsprofFinalize(void)
{
    cann.has_buffers = false;
    if (atomic_exchange(&cann.is_open, false))
        machine_command(MSPROF_COMMAND_FINALIZE);
    return MSPROF_OK;
}

void machine_acl_init(bool opens_capture)
{
    char config[] = "{\"switch\":\"on\"}";
    MsprofInit(opens_capture ? MSPROF_INIT_ACL_JSON : MSPROF_INIT_NO_CONFIG, config, sizeof config);
}

int machine_cann_channels(void)
{
    return cann.channels;
}

int machine_cann_buffers(void)
{
    return cann.has_buffers;
}

EXPORT int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open)
{
    (void)chip;
    machine_open_device(device, open);
    return MSPROF_OK;
}

void machine_command(uint32_t type)
{
    MsprofCommandHandle command = {.type = type, .devNums = 1};
    cann_is_capturing = type == MSPROF_COMMAND_START;
    if (listener)
        listener(MSPROF_CONTROL_SWITCH, &command, sizeof command);
}

void machine_report(int kind, uint32_t aging, const char *records, size_t bytes, uint32_t size)
{
    for (const char *record = records; record < records + bytes; record += size) {
        void *take = callbacks[kind];
        if (take && (kind == SPAN || kind == EVENT))
            ((int32_t(*)(uint32_t, const void *))take)(aging, record);
        else if (take)
            ((int32_t(*)(uint32_t, const void *, uint32_t))take)(aging, record, size);
    }
}

EXPORT int32_t MsprofRegisterProfileCallback(int32_t kind, void *function, uint32_t length)
{
    MAY_FAIL();
    if (kind >= KINDS || length != sizeof function)
        return -1;
    if ((kind == DEVICE_STATE && !HAS_DEVICE_CALLBACK) || (!function && !REMOVES_TOOL_CALLBACKS))
        return -1;
    callbacks[kind] = function;
    for (uint32_t device = 0; kind == DEVICE_STATE && device < MACHINE_DEVICES; device++)
        if (is_open[device])
            tell_tool(device, true);
    return 0;
}

EXPORT int32_t MsprofRegisterCallback(uint32_t module, MsprofControlFn *callback)
{
    (void)module;
    MAY_FAIL();
    listener = callback;
    if (cann_is_capturing)
        machine_command(MSPROF_COMMAND_START);
    return 0;
}

EXPORT int32_t profSetProfCommand(void *data, uint32_t length)
{
    MAY_FAIL();
    const MsprofCommandHandle *command = data;
    if (length != sizeof *command || command->devNums != 1)
        return -1;
    if (command->type == MSPROF_COMMAND_START)
        switches[command->devIdList[0]] |= command->profSwitch;
    /* As for the real runtime and GE, a STOP is for every device. */
    for (int device = 0; command->type == MSPROF_COMMAND_STOP && device < MACHINE_DEVICES; device++)
        switches[device] = 0;
    if (command->type == MSPROF_COMMAND_STOP)
        first_switches = 0;
    else if (!first_switches)
        first_switches = command->profSwitch;
    if (listener)
        listener(MSPROF_CONTROL_SWITCH, data, length);
    return 0;
}

/* Its first call settles the unit. */
EXPORT uint64_t MsprofSysCycleTime(void)
{
    static atomic_int in_ticks = -1;
    int8_t (*ask)(void) = callbacks[USES_TICKS];
    if (in_ticks < 0)
        in_ticks = ask && ask();
    return machine_host_clock(in_ticks);
}

#if HAS_GET_PATH
EXPORT char *MsprofGetPath(void)
{
    static char none[1], some[] = "theirs/PROF_000001";
    return cann.ever_opened ? some : none;
}

EXPORT char *MsprofId2Str(uint64_t id)
{
    for (size_t i = 0; i < name_count; i++)
        if (names[i].id == id)
            return names[i].text;
    return NULL;
}
#endif
