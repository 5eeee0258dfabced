/* The direct collector's life cycle. It takes the runtime's records through libprofapi's tool
 * callbacks, and the devices' from the driver, into the embedded collector's capture. */
#include "collector/capture.h"
#include "collector/commands.h"
#include "collector/exports.h"
#include "collector/faults.h"
#include "collector/ring.h"
#include "core/base/locks.h"
#include "direct/channels.h"
#include "direct/devices.h"
#include "direct/history.h"
#include "direct/intake.h"
#include "direct/profapi.h"

/* Under the life-cycle lock. */
static struct {
    enum { IDLE, OPENING, OPEN, CLOSING } stage;
    unsigned kinds;  /* those that a device gets when it opens */
    int32_t failure; /* while opening, as of a device that was open already */
    bool is_useless; /* unless a device has started: one failed, or we withdrew */
    /* A bit for each open device that has been tried, and for each that the runtime has named. */
    uint64_t followed;
    _Atomic uint64_t heard; /* also read without the lock */
} direct;

static uint64_t bit_of(uint32_t device)
{
    return device < 64 ? UINT64_C(1) << device : 0;
}

/* Undoes open_all. A start that failed comes this way too. */
static int32_t take_down(bool tell_runtime)
{
    direct.stage = CLOSING;
    int32_t stopped = devices_stop_all(tell_runtime), disconnected = intake_disconnect();
    channels_close();
    bool is_empty = history_is_on() && !history_end();
    if (is_empty || direct.failure || (direct.is_useless && !devices_any_ever_started()))
        capture_discard();
    else
        capture_close();
    direct.stage = IDLE;
    return first_of(stopped, disconnected);
}

static int32_t close_all(bool tell_runtime)
{
    bool is_history = history_is_on();
    int32_t result = take_down(tell_runtime);
    if (!is_history)
        commands_finalize();
    return result;
}

/* Our callbacks would take the other capture's records, and our channels would keep it out. Before
 * its START we must send STOP, or the runtime and GE would skip that START as a repeat; after it,
 * our STOP would end their capture. */
static void withdraw(bool before_their_start)
{
    faults_clear_error();
    intake_disconnect();
    direct.is_useless = true;
    bool is_history = history_is_on();
    close_all(before_their_start);
    faults_report(NOT_OF_DISK, "another party has started a capture in CANN's collector, so %s",
                  is_history ? "the device's history has given way. No hook saw that coming, so "
                               "the capture may lack its tasks"
                             : "the direct collector has withdrawn and ended its own");
}

static void on_anothers_command(uint32_t type)
{
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    if (direct.stage != OPEN)
        return;
    if (type == MSPROF_COMMAND_INIT || type == MSPROF_COMMAND_START)
        withdraw(type == MSPROF_COMMAND_INIT);
    else if (devices_have_switches_on())
        faults_report(NOT_OF_DISK, "another party has told the runtime to stop profiling, so "
                                   "tasks will have no names; stop and start the capture");
}

/* CANN's collector tries a device's channels once, before it sends any command. */
static void give_way(void)
{
    HOLD(&life_cycle_lock);
    if (direct.stage == OPEN && profapi_has_capture())
        withdraw(true);
}

static int32_t start_device(uint32_t device)
{
    int32_t result = devices_start(device, direct.kinds);
    if (result != DRIVER_BUSY || history_is_on())
        return result;
    faults_report(NOT_OF_DISK, "task times are missing, and only the host is recorded: %s",
                  faults_error());
    faults_clear_error();
    return devices_start(device, direct.kinds & HOST_KINDS);
}

/* To hear again of an open device must neither undo what ge_prof.direct has chosen for it, nor
 * repeat a start that failed. */
static int32_t follow_device(uint32_t device, bool open)
{
    uint64_t bit = bit_of(device);
    if (open && (direct.followed & bit))
        return MSPROF_OK;
    direct.followed = open ? direct.followed | bit : direct.followed & ~bit;
    int32_t result = open ? start_device(device) : devices_stop(device, ALL_KINDS);
    direct.is_useless |= result != MSPROF_OK;
    return result;
}

/* The runtime calls this at every set-device, so for each request of some servers. */
static void on_device(uint32_t device, bool open)
{
    uint64_t bit = bit_of(device);
    if (open && (direct.heard & bit))
        return;
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    direct.heard = open ? direct.heard | bit : direct.heard & ~bit;
    if (direct.stage == OPENING && !direct.failure)
        direct.failure = follow_device(device, open);
    if (open)
        give_way();
    if (direct.stage != OPEN)
        return;
    faults_clear_error();
    if (follow_device(device, open) != MSPROF_OK)
        faults_report(NOT_OF_DISK, "%s", faults_error());
}

static int32_t load_libraries(void)
{
    int32_t result = driver_load();
    return result ? result : profapi_load();
}

/* A failure undoes each step, in reverse. */
static int32_t open_all(const struct settings *settings)
{
    struct folder_part host = {.device = FOLDER_HOST,
                               .is_l0 = !(settings->switches & MSPROF_SWITCH_TASK_TIME_L1)};
    int32_t result = intake_learn_clock(&host);
    if (!result && settings->is_history)
        history_prepare(&host);
    if (!result)
        result = capture_open(settings, &host, settings->is_history ? &history_sieve : NULL);
    if (!result && (result = channels_open()))
        capture_discard();
    if (result) {
        history_end();
        intake_disconnect();
        return result;
    }
    direct.stage = OPENING;
    direct.kinds = devices_begin(settings, &host);
    direct.failure = MSPROF_OK;
    direct.is_useless = false;
    direct.heard = direct.followed = 0;
    if (settings->is_history)
        history_begin();
    else
        commands_send(MSPROF_COMMAND_INIT, 0, NULL);
    result = intake_connect(on_device);
    direct.failure = first_of(result, direct.failure);
    if (direct.failure)
        take_down(true);
    else
        direct.stage = OPEN;
    return direct.failure;
}

int32_t MsprofInit(uint32_t kind, void *text, uint32_t length)
{
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    if (direct.stage != IDLE)
        return MSPROF_OK;
    faults_clear_error();
    struct settings settings;
    int32_t result = settings_read(&settings, kind, text, length);
    if (result || !settings.on)
        return result;
    result = load_libraries();
    if (!result)
        result = profapi_check_unused(on_anothers_command);
    if (!result)
        result = profapi_check_release();
    if (!result && settings.is_history && profapi_has_capture())
        result = faults_fail(MSPROF_FAILED, "a capture is open in CANN's collector");
    return result ? result : open_all(&settings);
}

int32_t MsprofFinalize(void)
{
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    if (direct.stage != OPEN)
        return MSPROF_OK;
    faults_clear_error();
    return close_all(true);
}

int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open)
{
    (void)chip;
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    faults_clear_error();
    return direct.stage == OPEN ? follow_device(device, open) : MSPROF_OK;
}

/* The runtime's own, so that our records and its share one clock. */
uint64_t MsprofSysCycleTime(void)
{
    return profapi_clock();
}

static const char *steer(uint32_t action, uint32_t device, uint32_t kinds)
{
    static int32_t (*const actions[])(uint32_t, unsigned) = {devices_start, devices_flush,
                                                             devices_stop};
    HOLD(&life_cycle_lock);
    faults_clear_error();
    if (direct.stage != OPEN || action > 2 || (history_is_on() && actions[action] != devices_flush))
        return NO_DIRECT_CAPTURE;
    return actions[action](device, kinds & ALL_KINDS) ? faults_error() : NULL;
}

/* CANN's libraries have run their destructors by now, so none of them is called. */
void collector_at_exit(void)
{
    if (direct.stage != OPEN)
        return;
    direct.stage = CLOSING;
    channels_abandon();
    history_end();
    capture_close();
}

void collector_in_child(void)
{
    direct.stage = IDLE;
    channels_forget();
    history_forget();
}

static const char *probe(void)
{
    HOLD(&life_cycle_lock);
    faults_clear_error();
    return direct.stage == IDLE && (load_libraries() || profapi_check_release()) ? faults_error()
                                                                                 : NULL;
}

static bool mark_stream(uint64_t mark_id, uint64_t flag, void *stream)
{
    return devices_take_keypoints() && profapi_trace(mark_id, flag, stream);
}

const struct collector_extension ge_prof_collector_extension = {
    .version = COLLECTOR_EXTENSION_VERSION,
    .name = "direct",
    .error = faults_error,
    .listen = faults_listen,
    .dropped = faults_dropped,
    .count_dropped = ring_count_refused,
    .forked = commands_forked,
    .probe = probe,
    .give_way = give_way,
    .steer = steer,
    .mark_stream = mark_stream,
    .keep = history_keep,
};
