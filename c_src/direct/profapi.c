#include "direct/profapi.h"

#include "collector/faults.h"
#include "core/base/clocks.h"
#include "core/base/loaded.h"
#include "core/cann.h"
#include "direct/history.h"
#include "direct/symbols.h"
#include "posix/threads.h"

#include <stdlib.h>
#include <string.h>

#define REPLAY_WAIT_NS (100 * NS_PER_MS)
#define SHORTEST_COMMAND (offsetof(MsprofCommandHandle, type) + sizeof(uint32_t))
enum { MARKER_TAG = 11 };

typedef int32_t trace_fn(void *data, int32_t length, void *stream);

static struct {
    int32_t (*set_callback)(int32_t kind, void *function, uint32_t length);
    int32_t (*command)(void *command, uint32_t length);
    MsprofRegisterCallbackFn *register_callback;
    MsprofSysCycleTimeFn *clock;
    MsprofInitFn *init;
    MsprofFinalizeFn *finalize;
    MsprofGetPathFn *get_path;     /* may be NULL */
    char *(*text_of)(uint64_t id); /* may be NULL; answers in a buffer that its next call reuses */
    pthread_mutex_t text_lock;

    void (*_Atomic on_anothers_command)(uint32_t type);
    bool listening;
    atomic_bool anothers_is_open;
    wakeup heard;
} cann = {.text_lock = PTHREAD_MUTEX_INITIALIZER};

static FAST_THREAD_LOCAL bool sending; /* our own commands come back inside the call */

int32_t profapi_load(void)
{
    static struct symbols library = {.file = CANN_FRONT, .remedy = "source CANN's set_env.sh"};
    static const struct symbol wanted[] = {
        {"profSetProfCommand", &cann.command, true},
        {"MsprofRegisterProfileCallback", &cann.set_callback, true},
        {"MsprofRegisterCallback", &cann.register_callback, true},
        {"MsprofSysCycleTime", &cann.clock, true},
        {"MsprofInit", &cann.init, true},
        {"MsprofFinalize", &cann.finalize, true},
        {"MsprofGetPath", &cann.get_path, false},
        {"MsprofId2Str", &cann.text_of, false},
        {0},
    };
    return symbols_resolve(&library, wanted);
}

/* Earlier releases lack this kind of callback, and would never give up one of the others. */
int32_t profapi_check_release(void)
{
    int32_t error = cann.set_callback(TOOL_DEVICE_STATE, NULL, sizeof(void *));
    if (!error)
        return MSPROF_OK;
    return faults_fail(MSPROF_FAILED,
                       CANN_FRONT " does not tell tools of devices (error %d); " SYMBOLS_TOO_OLD,
                       error);
}

bool profapi_has_capture(void)
{
    if (!loaded_has(CANN_BACK) || (cann.get_path && !*cann.get_path()))
        return false;
    if (cann_has_capture(cann.init))
        return true;
    cann_finalize(cann.finalize);
    return false;
}

/* INIT counts as a start, since START follows it at once. */
static int32_t hear(uint32_t control, void *data, uint32_t length)
{
    if (sending || control != MSPROF_CONTROL_SWITCH || !data || length < SHORTEST_COMMAND)
        return MSPROF_OK;
    MsprofCommandHandle command;
    memcpy(&command, data, SHORTEST_COMMAND);
    uint32_t type = command.type;
    if (type > MSPROF_COMMAND_FINALIZE || command.devIdList[MSPROF_MAX_DEVICES - 1] == HISTORY_MARK)
        return MSPROF_OK;
    bool starts = type == MSPROF_COMMAND_INIT || type == MSPROF_COMMAND_START;
    cann.anothers_is_open = starts;
    wakeup_signal(&cann.heard);
    atomic_load (&cann.on_anothers_command)(type);
    return MSPROF_OK;
}

int32_t profapi_check_unused(void (*on_anothers_command)(uint32_t type))
{
    cann.on_anothers_command = on_anothers_command;
    if (!cann.listening) {
        uint32_t seen = cann.heard;
        int32_t error = cann.register_callback(MSPROF_MODULE_GE, hear);
        if (error)
            return faults_fail(MSPROF_FAILED,
                               "libprofapi.so refused its control callback (error %d)", error);
        cann.listening = true;
        /* A capture that is open shows only by a replay of its START, on another thread. */
        if (loaded_has(CANN_BACK))
            wakeup_wait(&cann.heard, seen, REPLAY_WAIT_NS);
    }
    const char *launcher = getenv("PROFILER_SAMPLECONFIG");
    if (!cann.anothers_is_open && !(launcher && *launcher))
        return MSPROF_OK;
    return faults_fail(MSPROF_FAILED,
                       "a capture is already open in CANN's collector, and direct would take its "
                       "records; give acl.init no \"profiler\" and do not run under msprof, or set "
                       "\"collector\" to \"cann\" to join it");
}

int32_t profapi_set_callback(enum tool_callback kind, void *function)
{
    int32_t error = cann.set_callback((int32_t)kind, function, sizeof function);
    if (!error)
        return MSPROF_OK;
    return faults_fail(MSPROF_FAILED, "libprofapi.so refused to %s tool callback %d (error %d)",
                       function ? "set" : "remove", (int)kind, error);
}

int32_t profapi_command(uint32_t type, uint32_t device, uint64_t switches)
{
    MsprofCommandHandle command = {.profSwitch = switches,
                                   .devNums = 1,
                                   .devIdList = {device},
                                   .modelId = MSPROF_NO_MODEL,
                                   .type = type};
    command.devIdList[MSPROF_MAX_DEVICES - 1] = history_is_on() ? HISTORY_MARK : 0;
    bool was_sending = sending;
    sending = true;
    int32_t error = cann.command(&command, sizeof command);
    sending = was_sending;
    if (!error)
        return MSPROF_OK;
    return faults_fail(
        MSPROF_FAILED, "libprofapi.so refused the %s command for device %u (error %d)%s",
        type == MSPROF_COMMAND_START ? "START" : "STOP", device, error,
        loaded_has(CANN_BACK) ? "" : "; it needs libprofimpl.so, so source CANN's set_env.sh");
}

uint64_t profapi_clock(void)
{
    return cann.clock ? cann.clock() : 0;
}

void profapi_look_up(uint64_t id, void (*take)(uint64_t id, const char *text, size_t length))
{
    HOLD(&cann.text_lock);
    const char *text = cann.text_of ? cann.text_of(id) : NULL;
    if (text && *text)
        take(id, text, strlen(text));
}

bool profapi_trace(uint64_t mark_id, uint64_t flag, void *stream)
{
    static trace_fn *_Atomic found; /* a program that has a stream has the library */
    trace_fn *trace = found;
    if (!trace)
        found = trace = (trace_fn *)cann_acl_symbol("aclrtProfTrace");
    struct __attribute__((packed)) {
        uint64_t mark_id, flag;
        uint16_t tag;
    } keypoint = {mark_id, flag, MARKER_TAG};
    return trace && trace(&keypoint, sizeof keypoint, stream) == 0;
}
