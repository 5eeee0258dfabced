/* libprofapi.so: keeps the callbacks and passes the rest on. -DNANO makes it nano's. */
#include "impl.h"
#include "ledger.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef NANO
static const bool nano = true;
#else
static const bool nano = false;
#endif

#define MAX_CALLBACKS 20

typedef struct callback_table {
    size_t count;
    struct {
        uint32_t module;
        MsprofControlFn *call;
        bool had_library; /* a ctypes callback has none */
    } entries[MAX_CALLBACKS];
} callback_table;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for `callbacks`; never held in one */
static callback_table callbacks;
static const impl_calls *_Atomic impl;
static atomic_bool has_no_buffers;
static _Atomic pid_t loader; /* the process that loaded `impl` */

static bool has_library(MsprofControlFn *callback)
{
    Dl_info library;
    return dladdr((void *)callback, &library) != 0;
}

/* Gives the bytes, as they are, to every callback. Returns the last one's result. */
EXPORT int32_t standin_send(uint32_t control, void *data, uint32_t length)
{
    pthread_mutex_lock(&lock);
    callback_table table = callbacks;
    pthread_mutex_unlock(&lock);

    int32_t result = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (!table.entries[i].had_library || has_library(table.entries[i].call))
            result = table.entries[i].call(control, data, length);
        else
            ledger_violation("a callback's library has been unloaded");
    }
    return result;
}

static void send_command(MsprofControlFn *only, uint32_t type, uint64_t bits, int device)
{
    MsprofCommandHandle command = {.profSwitch = bits, .type = type};
    if (device != NO_DEVICE) {
        command.devNums = 1;
        command.devIdList[0] = device;
        command.modelId = MSPROF_NO_MODEL;
    }
    int older = ledger_knob_value(KNOB_COMMAND_LENGTH);
    uint32_t length = older ? (uint32_t)older : COMMAND_LENGTH;
    /* On the heap, so that a sanitizer sees a read past its end or after the call. */
    void *data = memcpy(malloc(length), &command, length);
    ledger_note("command", type, bits, NULL, 0);
    if (only)
        only(MSPROF_CONTROL_SWITCH, data, length);
    else
        standin_send(MSPROF_CONTROL_SWITCH, data, length);
    free(data);
}

static void drop_callbacks(void)
{
    pthread_mutex_lock(&lock);
    callbacks.count = 0;
    pthread_mutex_unlock(&lock);
}

/* By bare name: where the loader's path lacks it, the front stays inert. */
static void load_impl(void)
{
    static const front_calls front = {send_command, drop_callbacks};
    void *library = impl ? NULL : dlopen("libprofimpl.so", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return;
    loader = getpid();
    impl = ((impl_attach_fn *)dlsym(library, "standin_attach"))(&front);
}

/* Whether there is a collector to pass a call to. */
static bool reachable(void)
{
    if (!impl)
        return false;
    if (loader == getpid())
        return true;
    ledger_violation("a forked child entered the collector that its parent initialised");
    return false;
}

EXPORT int32_t MsprofInit(uint32_t kind, void *text, uint32_t length)
{
    ledger_note(__func__, kind, 0, text, text ? strnlen(text, length) : 0);
    load_impl();
    has_no_buffers = false;
    return reachable() ? impl->init(kind, text, length) : MSPROF_OK;
}

EXPORT int32_t MsprofFinalize(void)
{
    ledger_note(__func__, 0, 0, NULL, 0);
    return reachable() ? impl->finalize() : MSPROF_OK;
}

/* Full keeps a set of functions for each id. Nano keeps the first, and none for id 0. */
static bool is_ignored(uint32_t module, MsprofControlFn *callback)
{
    for (size_t i = 0; i < callbacks.count; i++)
        if (callbacks.entries[i].module == module &&
            (nano || callbacks.entries[i].call == callback))
            return true;
    return callbacks.count == MAX_CALLBACKS || (nano && module == 0);
}

EXPORT int32_t MsprofRegisterCallback(uint32_t module, MsprofControlFn *callback)
{
    ledger_note(__func__, module, 0, NULL, 0);
    if (!callback)
        return -1;
    bool had_library = has_library(callback);
    pthread_mutex_lock(&lock);
    if (!is_ignored(module, callback)) {
        callbacks.entries[callbacks.count].module = module;
        callbacks.entries[callbacks.count].had_library = had_library;
        callbacks.entries[callbacks.count++].call = callback;
    }
    pthread_mutex_unlock(&lock);
    if (reachable() && impl->registered)
        impl->registered(callback);
    return MSPROF_OK;
}

EXPORT int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open)
{
    ledger_note(open ? "device opened" : "device closed", chip, device, NULL, 0);
    if (nano || getenv("PROFILER_SAMPLECONFIG"))
        load_impl();
    return reachable() && open ? impl->open_device(device) : MSPROF_OK;
}

/* As aclprofFinalize does, even when it is refused. The next init makes them again. */
EXPORT void standin_free_buffers(void)
{
    has_no_buffers = true;
}

static int32_t report(const char *kind, uint32_t aging, const void *record, uint32_t length)
{
    if (!reachable())
        return MSPROF_OK;
    int refusal = has_no_buffers ? MSPROF_NOT_STARTED : ledger_knob_value(KNOB_REPORT_RESULT);
    return refusal ? refusal : impl->report(kind, aging, record, length);
}

EXPORT int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *record, uint32_t length)
{
    if (length != sizeof(MsprofAdditionalInfo))
        ledger_violation("an additional record is not 256 bytes long");
    return report("additional", aging, record, length);
}

EXPORT int32_t MsprofReportCompactInfo(uint32_t aging, const void *record, uint32_t length)
{
    return report("compact", aging, record, length);
}

EXPORT int32_t MsprofReportApi(uint32_t aging, const MsprofApi *span)
{
    return report("api", aging, span, sizeof *span);
}

EXPORT int32_t MsprofReportEvent(uint32_t aging, const MsprofEvent *event)
{
    return report("event", aging, event, sizeof *event);
}

EXPORT uint64_t MsprofGetHashId(const char *text, size_t length)
{
    if (!impl)
        ledger_violation("MsprofGetHashId before INIT");
    return reachable() ? impl->hash(text, length) : 0;
}

EXPORT int32_t MsprofRegTypeInfo(uint16_t level, uint32_t type, const char *name)
{
    return reachable() ? impl->name_type(level, type, name) : MSPROF_OK;
}

EXPORT uint64_t MsprofSysCycleTime(void)
{
    if (!impl)
        ledger_violation("MsprofSysCycleTime before INIT");
    return reachable() ? impl->clock() : 0;
}

#if !defined(NANO) && HAS_GET_PATH
EXPORT char *MsprofGetPath(void)
{
    static char none[1];
    return reachable() ? impl->path() : none;
}
#endif

/* The log library's, which the real front links to. */
EXPORT int32_t CheckLogLevelForC(int32_t module, int32_t level)
{
    (void)module, (void)level;
    return !ledger_knob_value(KNOB_RUN_LOG_OFF);
}

#ifndef NANO
EXPORT int32_t profSetProfCommand(void *command, uint32_t length)
{
    load_impl();
    if (!reachable() || length != sizeof(MsprofCommandHandle))
        return -1;
    standin_send(MSPROF_CONTROL_SWITCH, command, length);
    return MSPROF_OK;
}
#endif
