/* libprofimpl.so of the ordinary CANN, on a host with eight devices. */
#include "capture.h"
#include "ledger.h"
#include "settings.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEVICES 8
#define START_SWITCH UINT64_C(0xc0000000a4000947)
#define CLEARED_BY_OFF UINT64_C(0x4000802)
#define REFUSED_IN_OUTPUT "\"'\\%<>|&$;`"
#define KEYS                                                                                       \
    " switch output task_time aic_metrics ascendcl runtime_api aicpu l2 hccl task_tsfw"            \
    " task_memory ge_api msproftx storage_limit instr_profiling instr_profiling_freq"              \
    " sys_hardware_mem_freq sys_io_sampling_freq dvpp_freq sys_interconnection_freq"               \
    " host_sys_usage_freq sys_cpu_freq sys_lp_freq optype llc_profiling host_sys"                  \
    " host_sys_usage sys_mem_serviceflow "

static struct {
    pthread_mutex_t lock; /* held while commands are sent, so that they keep their order */
    const front_calls *front;
    bool allocated; /* the 95 MB that even a refused init takes */
    uint64_t bits;
    struct sigaction earlier_sigint;
    atomic_bool open, ever_opened, finalizing;
    atomic_uint started; /* a bit for each device */
} full = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void on_sigint(int number)
{
    ledger_violation("SIGINT reached the collector's hook, which finalizes and raises it again");
    void (*earlier)(int) = full.earlier_sigint.sa_handler;
    if (earlier != SIG_DFL && earlier != SIG_IGN)
        earlier(number);
}

static void hook_sigint(void)
{
    struct sigaction earlier;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_sigint}, &earlier);
    if (earlier.sa_handler != on_sigint)
        full.earlier_sigint = earlier;
}

static void open_capture(const char *output, uint64_t bits)
{
    capture_open(output);
    full.bits = bits;
    full.open = full.ever_opened = true;
}

/* The msprof launcher's settings beat any text. Their content is not modelled. */
static bool open_for_launcher(void)
{
    if (!getenv("PROFILER_SAMPLECONFIG"))
        return false;
    open_capture("msprof", START_SWITCH);
    return true;
}

static int32_t init_locked(const char *text, uint32_t length)
{
    hook_sigint();
    if (!full.allocated)
        ledger_note("memory taken", 0, 0, NULL, 0);
    full.allocated = true;
    if (ledger_knob_value(KNOB_INIT_RESULT))
        return ledger_knob_value(KNOB_INIT_RESULT);
    if (open_for_launcher())
        return MSPROF_OK;

    settings wanted;
    if (!settings_read(&wanted, text, length, KEYS) || strpbrk(wanted.output, REFUSED_IN_OUTPUT))
        return MSPROF_BAD_CONFIG;
    if (REFUSES_TASK_TIME && memmem(text, length, "\"task_time\"", strlen("\"task_time\"")))
        return MSPROF_BAD_CONFIG;
    if (wanted.on)
        open_capture(wanted.output, settings_switch(&wanted, START_SWITCH, CLEARED_BY_OFF));
    return MSPROF_OK;
}

static int32_t init(uint32_t kind, void *text, uint32_t length)
{
    pthread_mutex_lock(&full.lock);
    bool ignored = full.open || kind == MSPROF_INIT_NO_CONFIG;
    int32_t result = ignored ? MSPROF_OK : init_locked(text, length);
    pthread_mutex_unlock(&full.lock);
    return result;
}

static void send_for_started(MsprofControlFn *only, uint32_t type, uint64_t bits)
{
    for (int device = 0; device < DEVICES; device++)
        if (full.started & (1U << device))
            full.front->send(only, type, bits, device);
}

/* Inits are not counted: this ends the capture, whoever opened it. */
static int32_t finalize(void)
{
    pthread_mutex_lock(&full.lock);
    if (full.open) {
        full.finalizing = true;
        send_for_started(NULL, MSPROF_COMMAND_STOP,
                         full.bits & ~(uint64_t)MSPROF_SWITCH_REPORT_LOADED);
        full.started = 0;
        capture_close(full.front);
        full.open = full.finalizing = false;
    }
    if (full.allocated)
        ledger_note("memory freed", 0, 0, NULL, 0);
    full.allocated = false;
    pthread_mutex_unlock(&full.lock);
    return MSPROF_OK;
}

static void start_device(uint32_t device)
{
    const char *mode = getenv("PROFILING_MODE");
    bool delayed = mode && strcmp(mode, "delay_or_duration") == 0;
    if (!delayed)
        capture_start(device);
    full.front->send(NULL, MSPROF_COMMAND_INIT, 0, NO_DEVICE);
    if (delayed)
        return;
    full.started |= 1U << device;
    full.front->send(NULL, MSPROF_COMMAND_START, full.bits, (int)device);
}

static int32_t open_device(uint32_t device)
{
    if (device >= DEVICES)
        return MSPROF_FAILED;
    if (full.finalizing)
        ledger_violation("a set-device during finalize leaves threads behind, which crash at exit");
    pthread_mutex_lock(&full.lock);
    if ((full.open || open_for_launcher()) && !(full.started & (1U << device)))
        start_device(device);
    pthread_mutex_unlock(&full.lock);
    return MSPROF_OK;
}

static void *replay(void *callback)
{
    while (ledger_knob_value(KNOB_HOLD_REPLAY))
        usleep(200);
    pthread_mutex_lock(&full.lock);
    if (full.started)
        full.front->send(callback, MSPROF_COMMAND_INIT, full.bits, NO_DEVICE);
    send_for_started(callback, MSPROF_COMMAND_START, full.bits);
    pthread_mutex_unlock(&full.lock);
    ledger_note("replay ended", 0, 0, NULL, 0);
    return NULL;
}

static void registered(MsprofControlFn *callback)
{
    if (!full.started)
        return;
    pthread_t thread;
    ledger_note("replay begun", 0, 0, NULL, 0);
    if (pthread_create(&thread, NULL, replay, (void *)callback))
        abort();
    pthread_detach(thread);
}

/* Between init and START a record is accepted, and may not be kept. */
static int32_t report(const char *kind, uint32_t aging, const void *record, uint32_t length)
{
    int32_t result = capture_store(kind, aging, record, length);
    return full.open ? MSPROF_OK : result;
}

static uint64_t hash(const char *text, size_t length)
{
    if (!full.ever_opened)
        ledger_violation("MsprofGetHashId before INIT");
    if (length == 0)
        return UINT64_MAX;
    uint64_t id = capture_polynomial(text, length, 29) << 32 |
                  (uint32_t)capture_polynomial(text, length, 131);
    ledger_note("hash", id, 0, text, length);
    return id;
}

static int32_t name_type(uint16_t level, uint32_t type, const char *name)
{
    ledger_note("type named", level, type, name, strlen(name));
    return MSPROF_OK;
}

static uint64_t read_clock(void)
{
    if (!full.ever_opened)
        ledger_violation("MsprofSysCycleTime before INIT fixes the wrong unit for good");
    return capture_ticks();
}

const impl_calls *standin_attach(const front_calls *front)
{
    static const impl_calls calls = {
        .init = init,
        .finalize = finalize,
        .open_device = open_device,
        .report = report,
        .hash = hash,
        .name_type = name_type,
        .clock = read_clock,
        .path = capture_path,
        .registered = registered,
    };
    pthread_mutex_lock(&full.lock);
    full.front = front;
    pthread_mutex_unlock(&full.lock);
    return &calls;
}
