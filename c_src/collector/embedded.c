/* The embedded collector's life cycle. It records the host alone, so it starts at init and has no
 * use for devices. */
#include "collector/capture.h"
#include "collector/commands.h"
#include "collector/exports.h"
#include "collector/faults.h"
#include "collector/ring.h"
#include "core/base/clocks.h"
#include "core/base/locks.h"

int32_t MsprofInit(uint32_t kind, void *text, uint32_t length)
{
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    if (capture_folder())
        return MSPROF_OK;
    faults_clear_error();
    struct settings settings;
    int32_t result = settings_read(&settings, kind, text, length);
    if (result != MSPROF_OK || !settings.on)
        return result;
    uint64_t now = clock_raw_ns();
    struct folder_part host = {.device = FOLDER_HOST, .raw_ns = now, .host_ticks = now};
    result = capture_open(&settings, &host, NULL);
    if (result == MSPROF_OK)
        commands_start(settings.switches);
    return result;
}

int32_t MsprofFinalize(void)
{
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    if (!commands_stop())
        return MSPROF_OK;
    capture_close();
    commands_finalize();
    return MSPROF_OK;
}

int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open)
{
    (void)chip, (void)device, (void)open;
    return MSPROF_OK;
}

uint64_t MsprofSysCycleTime(void)
{
    return clock_raw_ns();
}

void collector_at_exit(void)
{
    MsprofFinalize();
}

void collector_in_child(void)
{
}

const struct collector_extension ge_prof_collector_extension = {
    .version = COLLECTOR_EXTENSION_VERSION,
    .name = "embedded",
    .error = faults_error,
    .listen = faults_listen,
    .dropped = faults_dropped,
    .count_dropped = ring_count_refused,
    .forked = commands_forked,
};
