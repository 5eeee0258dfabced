#include "core/capture.h"

#include "core/base/loaded.h"
#include "core/control.h"
#include "core/log.h"
#include "core/status.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WAITING_FOR_DEVICE                                                                         \
    "waiting for the collector's START, which comes when a device is opened; if one is open, "     \
    "call set_device"
#define INERT                                                                                      \
    CANN_FRONT " is inert: it cannot load " CANN_BACK "; source CANN's set_env.sh, so that its "   \
               "lib64 is on LD_LIBRARY_PATH"
#define ANOTHERS "another party, such as acl.init or msprof, owns the capture"
#define LEVEL_IS_L1                                                                                \
    "this build of CANN refuses \"task_time\", so it was left out and the level is L1; "           \
    "remove it from \"profiler\""
#define LEFT_RUNNING "the capture was left running: " ANOTHERS

/* Guarded by the session's lock. */
static struct {
    bool announces; /* we called MsprofInit, so START may depend on our set-device */
    bool announced, told_of_level;
    atomic_bool has_forked, holds_cann_back;
    char folder[PATH_MAX]; /* of our last capture, where it is known */
} capture;

static void read_folder(const struct library *library, char out[PATH_MAX])
{
    const char *path = library->get_path ? library->get_path() : NULL;
    (void)snprintf(out, PATH_MAX, "%s", path ? path : "");
}

const char *capture_launcher_reason(void)
{
    const char *mode = getenv("PROFILING_MODE"), *sample = getenv("PROFILER_SAMPLECONFIG");
    if (sample && *sample)
        return "only listening: PROFILER_SAMPLECONFIG is set, so msprof owns the capture";
    if (mode && (strcmp(mode, "dynamic") == 0 || strcmp(mode, "delay_or_duration") == 0))
        return "only listening: PROFILING_MODE is set, so msprof owns the capture";
    return NULL;
}

/* Why we must not call MsprofInit, or NULL. */
static const char *reason_to_listen(const struct config *config, const struct library *library,
                                    bool from_outside)
{
    if (config->attach)
        return "only listening, as \"attach\" is set: waiting for another party's START";
    struct device open[MSPROF_MAX_DEVICES];
    bool unused =
        library->traits->uses_cann && !library_cann_is_initialised() && !devices_list(open);
    if (unused && capture.holds_cann_back)
        return WAITING_FOR_DEVICE;
    if (unused && from_outside && capture.has_forked)
        return "this looks like a server's master, which has forked and not used CANN; a capture "
               "here would spoil its later workers";
    if (!library->traits->is_cann)
        return NULL;
    if (loaded_has_another("libge_dbg.so", "DbgGetprofEnable"))
        return "only listening: GE's own libge_dbg.so is loaded, and owns the capture";
    if (library->traits->one_device && library_cann_is_in_use())
        return "only listening: CANN was initialised first, and nano cannot say whether another "
               "party has a capture open; initialise ge_prof before CANN";
    return capture_launcher_reason();
}

static ge_prof_result listen_to(const struct library *library)
{
    if (library->extension)
        status_follow(library->extension);
    int32_t result = control_listen(library);
    if (result == MSPROF_OK)
        return GE_PROF_OK;
    return log_error(GE_PROF_ERROR_COLLECTOR, "the %s collector refused our callback (error %d)",
                     library->traits->name, result);
}

static int32_t call_init(const struct config *config, const struct library *library)
{
    char *profiler = config->profiler->text[library->traits->dialect];
    if (!library->traits->is_cann)
        return library->init(MSPROF_INIT_ACL_JSON, profiler, (uint32_t)strlen(profiler));
    int32_t result = cann_init(library->init, profiler);
    if (result != MSPROF_BAD_CONFIG || !config->profiler->without_task_time)
        return result;
    result = cann_init(library->init, config->profiler->without_task_time);
    if (result == MSPROF_OK && !capture.told_of_level)
        log_warning(LEVEL_IS_L1);
    if (result == MSPROF_OK) {
        capture.told_of_level = true;
        status_set(STATUS_CAVEAT, LEVEL_IS_L1);
    }
    return result;
}

static int32_t call_finalize(const struct library *library)
{
    return library->traits->is_cann ? cann_finalize(library->finalize) : library->finalize();
}

static ge_prof_result explain_refusal(const struct config *config, const struct library *library,
                                      int32_t result)
{
    const char *name = library->traits->name;
    if (library->extension)
        return log_error(result == MSPROF_BAD_CONFIG ? GE_PROF_ERROR_CONFIG
                                                     : GE_PROF_ERROR_COLLECTOR,
                         "%s: the %s collector cannot start: %s", config->source, name,
                         library->extension->error());
    struct buffer hint = {0};
    if (config->profiler->doubtful)
        buffer_format(&hint, "it may not know %s: remove that from \"profiler\"",
                      config->profiler->doubtful);
    else if (result == MSPROF_FAILED)
        buffer_add_text(&hint, "it answers so where there is no Ascend driver: install one, or set "
                               "\"collector\" to \"embedded\"");
    else
        buffer_add_text(&hint, "run `ge-prof check` on the config, and see CANN's log");
    log_error(GE_PROF_ERROR_COLLECTOR,
              "%s: the %s collector's MsprofInit returned %d; %s. It was given %s", config->source,
              name, result, buffer_text(&hint), config->profiler->text[library->traits->dialect]);
    buffer_free(&hint);
    return GE_PROF_ERROR_COLLECTOR;
}

/* What was so just before our MsprofInit. Its result does not say who owns the capture. */
struct evidence {
    char folder[PATH_MAX]; /* from 9.1, where a new capture changes it */
    bool capture_was_open; /* before 9.1 */
};

static enum owner judge_owner(const struct library *library, const struct evidence *before,
                              const char *folder)
{
    if (library->get_path) {
        if (!*folder) /* a capture that aclprofInit has opened has none yet */
            return loaded_has(CANN_BACK) ? OWNER_OTHER : OWNER_NONE;
        return strcmp(folder, before->folder) != 0 ? OWNER_SELF : OWNER_OTHER;
    }
    return before->capture_was_open ? OWNER_OTHER : OWNER_SELF;
}

static void explain_opening(const struct library *library, enum owner owner, const char *where)
{
    if (owner == OWNER_NONE) {
        status_set(STATUS_WHY_IDLE, INERT);
        log_warning(INERT);
    } else if (owner == OWNER_OTHER) {
        status_set(STATUS_WHY_IDLE, ANOTHERS "; " WAITING_FOR_DEVICE);
        log_info("joined a capture: " ANOTHERS);
    } else {
        status_set(STATUS_WHY_IDLE, WAITING_FOR_DEVICE);
        log_info("the %s collector writes to %s", library->traits->name, where);
    }
}

static ge_prof_result announce_open_devices(const struct config *config,
                                            const struct library *library)
{
    struct device open[MSPROF_MAX_DEVICES];
    for (unsigned i = 0, count = devices_list(open); i < count; i++) {
        if (!library->traits->needs_its_devices) {
            capture_announce(open[i]);
            continue;
        }
        int32_t result = library->set_device(open[i].chip, open[i].driver_id, true);
        if (result == MSPROF_OK)
            continue;
        ge_prof_result failure = explain_refusal(config, library, result);
        control_begin_closing();
        library->finalize();
        control_end_closing();
        status_set(STATUS_OUTPUT, NULL);
        return failure;
    }
    return GE_PROF_OK;
}

static ge_prof_result initialise(const struct config *config, const struct library *library)
{
    bool cann_in_use = library_cann_is_in_use();
    struct evidence before = {.capture_was_open = !library->get_path &&
                                                  !library->traits->counts_inits &&
                                                  cann_has_capture(library->init)};
    read_folder(library, before.folder);
    control_begin_opening();
    int32_t result = before.capture_was_open ? MSPROF_OK : call_init(config, library);
    if (library->traits->is_cann)
        library_note_init(cann_in_use);
    if (result != MSPROF_OK) {
        ge_prof_result failure = explain_refusal(config, library, result);
        control_end_opening(OWNER_NONE, NULL);
        /* An init during a capture is ignored and succeeds, so this can end nobody's. It frees
         * the 95 MB that the full collector takes even when it refuses. */
        call_finalize(library);
        return failure;
    }
    char folder[PATH_MAX];
    read_folder(library, folder);
    enum owner owner = judge_owner(library, &before, folder);
    if (owner == OWNER_SELF)
        memcpy(capture.folder, folder, sizeof folder);
    TELL(opened, config, library, owner, folder);
    status_set(STATUS_OUTPUT, *folder ? folder : NULL);
    explain_opening(library, owner, *folder ? folder : config->profiler->output);
    control_end_opening(owner, *folder ? folder : NULL);
    capture.announces = true;
    capture.announced = false;

    return announce_open_devices(config, library);
}

static ge_prof_result open_with_observers(const struct config *config,
                                          const struct library *library)
{
    ge_prof_result result = ASK(before_opening, GE_PROF_OK, config, library);
    if (result)
        return result;
    result = initialise(config, library);
    TELL(after_opening, config, result);
    return result;
}

static ge_prof_result join_or_open(const struct config *config, bool from_outside)
{
    struct library_choice choice;
    ge_prof_result result = library_choose(config->collector, &choice);
    status_set(STATUS_CAVEAT, choice.caveat.data);
    buffer_free(&choice.caveat);
    if (result)
        return result;
    const struct library *before = control_view().library;
    const char *reason = reason_to_listen(config, choice.library, from_outside);
    capture.announces = false;
    result = listen_to(choice.library);
    if (!result && reason)
        status_set(STATUS_WHY_IDLE, reason);
    else if (!result && !control_view().recording)
        result = open_with_observers(config, choice.library);
    if (result && choice.library != before) {
        control_ignore();
        if (choice.is_new && choice.library->traits->is_cann && !choice.was_in_process)
            library_release(choice.library);
    }
    return result;
}

bool capture_hold_cann_back(bool hold)
{
    return atomic_exchange(&capture.holds_cann_back, hold);
}

void capture_note_fork(bool is_parent)
{
    capture.has_forked = is_parent;
}

ge_prof_result capture_open(const struct config *config, bool from_outside)
{
    if (control_view().owner == OWNER_SELF)
        return GE_PROF_OK;
    status_set(STATUS_TROUBLE, NULL);
    return join_or_open(config, from_outside);
}

ge_prof_result capture_listen(const struct config *config)
{
    if (config->attach)
        return join_or_open(config, false);
    const struct library *library = library_already_loaded(config->collector);
    if (!library && capture_launcher_reason() && !library_cann_is_initialised()) {
        struct library_choice choice = {0};
        if (!config->collector || strcmp(config->collector, "auto") == 0)
            library_choose("cann", &choice);
        library = choice.library;
        buffer_free(&choice.caveat);
    }
    capture.announces = false;
    if (library && listen_to(library) != GE_PROF_OK) {
        log_warning("%s", ge_prof_error_message());
        control_ignore();
    }
    return GE_PROF_OK;
}

static ge_prof_result warn_of(const struct library *library, const char *call, int32_t result)
{
    log_error(GE_PROF_ERROR_COLLECTOR, "the %s collector's %s returned %d%s%s",
              library->traits->name, call, result, library->extension ? ": " : "",
              library->extension ? library->extension->error() : "; see CANN's log");
    status_warn("%s", ge_prof_error_message());
    return GE_PROF_ERROR_COLLECTOR;
}

static ge_prof_result finalize(const struct library *library)
{
    control_begin_closing();
    int32_t result = call_finalize(library);
    control_end_closing();
    status_set(STATUS_WHY_IDLE, "the capture was stopped");
    if (control_view().recording)
        status_set(STATUS_CAVEAT, LEFT_RUNNING);
    return result == MSPROF_OK ? GE_PROF_OK : warn_of(library, "MsprofFinalize", result);
}

ge_prof_result capture_close(void)
{
    TELL(before_closing);
    capture.announces = false;
    struct control_view view = control_view();
    if (view.owner == OWNER_SELF) {
        /* A capture that never had a device can end without FINALIZE, and another's take its place.
         */
        char folder[PATH_MAX];
        read_folder(view.library, folder);
        if (strcmp(folder, capture.folder) != 0)
            control_end_opening(view.owner = OWNER_OTHER, folder);
    }
    if (view.owner == OWNER_OTHER) {
        status_set(STATUS_CAVEAT, LEFT_RUNNING);
        log_info(LEFT_RUNNING);
    }
    ge_prof_result result = view.owner == OWNER_SELF ? finalize(view.library) : GE_PROF_OK;
    TELL(after_closing);
    return result;
}

ge_prof_result capture_announce(struct device device)
{
    struct control_view view = control_view();
    if (!capture.announces || view.owner == OWNER_NONE)
        return GE_PROF_OK;
    if (view.library->traits->one_device && (capture.announced || view.recording))
        return GE_PROF_OK;
    capture.announced = true;
    int32_t result = view.library->set_device(device.chip, device.driver_id, true);
    TELL(device_announced);
    /* Before 9.1, this is the first sign. */
    if (view.library->traits->is_cann && !control_view().recording && !loaded_has(CANN_BACK))
        status_warn(INERT);
    if (result == MSPROF_OK)
        return GE_PROF_OK;
    char call[64];
    (void)snprintf(call, sizeof call, "MsprofNotifySetDevice for device %u", device.driver_id);
    return warn_of(view.library, call, result);
}

void capture_find_folder(void)
{
    struct control_view view = control_view();
    if (view.owner != OWNER_OTHER)
        return;
    char folder[PATH_MAX];
    read_folder(view.library, folder);
    /* A tool's START comes with no folder, and leaves our last one in place. */
    status_set(STATUS_OUTPUT, *folder && strcmp(folder, capture.folder) != 0 ? folder : NULL);
}
