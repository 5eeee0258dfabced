/* The embedded collector's life cycle. It records the host alone, so it starts at init and has no
 * use for devices. */
#include "collector/capture.h"
#include "collector/commands.h"
#include "collector/exports.h"
#include "collector/ring.h"
#include "collector/trouble.h"
#include "posix/threads.h"

enum { NOMINAL_CHIP = 5 }; /* one for which the vendor's analyser reads every host record */

int32_t MsprofInit(uint32_t kind, void *text, uint32_t length)
{
    KEEP_ERRNO;
    HOLD(&life_cycle_lock);
    if (capture_folder())
        return MSPROF_OK;
    struct settings settings;
    int32_t result = settings_read(&settings, kind, text, length);
    if (result != MSPROF_OK || !settings.on)
        return result;
    result = capture_open(&settings, NOMINAL_CHIP);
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

const struct collector_extension ge_prof_collector_extension = {
    .version = COLLECTOR_EXTENSION_VERSION,
    .name = "embedded",
    .error = trouble_error,
    .listen = trouble_listen,
    .dropped = trouble_dropped,
    .count_dropped = ring_count_refused,
};
