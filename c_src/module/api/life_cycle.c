/* The exported calls that start, stop and steer a session. */
#include "module/api/life_cycle.h"

#include "module/base/log.h"
#include "module/base/status.h"
#include "module/link/gate.h"
#include "module/models/journal.h"
#include "module/private.h"
#include "module/session/capture.h"
#include "module/session/control.h"
#include "module/session/deferred.h"
#include "module/session/keeper.h"
#include "module/session/limit.h"
#include "module/session/monitoring.h"
#include "module/session/session.h"

#include <stdlib.h>
#include <string.h>

#define IN_SESSION                                                                                 \
    KEEP_ERRNO;                                                                                    \
    NO_CANCEL;                                                                                     \
    FLUSH_JOURNAL;                                                                                 \
    HOLD(&session_lock)

/* A hook may be in a library's constructor, and so hold the loader's lock, for which the session's
 * holder may be waiting. So it waits only this long, and then goes on without the session. */
#define HOOK_WAIT_NS (2 * NS_PER_S)
#define IN_SESSION_OR_RETURN                                                                       \
    KEEP_ERRNO;                                                                                    \
    NO_CANCEL;                                                                                     \
    FLUSH_JOURNAL;                                                                                 \
    if (!lock_take_within(&session_lock, HOOK_WAIT_NS))                                            \
        return;                                                                                    \
    pthread_mutex_t *const held_mutex __attribute__((cleanup(lock_release_held), unused)) =        \
        &session_lock

static ge_prof_result init(const char *path, const char *text, const char *options,
                           enum caller caller)
{
    keeper_stop(); /* a forked child has one for the session that it inherited */
    gate_set_monitor(false);
    uint64_t began_ns = clock_wall_ns();
    ge_prof_result result = session_init(path, text, options, caller);
    if (result)
        return result;
    deferred_set(NULL);
    keeper_start(began_ns);
    return GE_PROF_OK;
}

ge_prof_result ge_prof_init_with(const char *path, const char *text, const char *options)
{
    IN_SESSION;
    if (session_is_initialised()) {
        log_warning(
            "ge_prof is initialised already, so this init changes nothing; call deinit first");
        return GE_PROF_OK;
    }
    const char *from_environment = getenv("GE_PROF_CONFIG");
    if (!path && !text && from_environment && *from_environment)
        path = from_environment;
    return init(path, text, options, BY_PROGRAM);
}

ge_prof_result ge_prof_init(const char *path)
{
    return ge_prof_init_with(path, NULL, NULL);
}

void ge_prof_private_arm(const char *path)
{
    IN_SESSION;
    deferred_set(path);
}

void life_cycle_arm_by_default(void)
{
    IN_SESSION_OR_RETURN;
    const char *path = getenv("GE_PROF_CONFIG");
    if (path && *path && !deferred_was_ever_set())
        deferred_set(path);
}

bool ge_prof_private_is_armed(void)
{
    return deferred_is_set();
}

void ge_prof_private_hold_start(int change)
{
    deferred_hold(change);
}

void ge_prof_private_start_if_armed(bool on_device)
{
    if (!deferred_is_due() || locks.held)
        return;
    IN_SESSION_OR_RETURN;
    if (session_is_initialised())
        deferred_set(NULL);
    if (!deferred_is_set())
        return;
    char *before = status_copy(STATUS_WHY_IDLE);
    capture_hold_cann_back(!on_device);
    if (init(deferred_config(), NULL, NULL, BY_OURSELVES) &&
        (!before || strcmp(before, ge_prof_error_message()) != 0))
        log_warning("profiling is off: %s", ge_prof_error_message());
    free(before);
}

static void close_our_capture(void)
{
    if (control_view().owner == OWNER_SELF)
        capture_close();
}

/* The journal and the monitor go on, since the program's destructors may still have work. */
void life_cycle_before_exit(void)
{
    keeper_stop_watching();
    keeper_run(close_our_capture, 10 * NS_PER_S);
}

void life_cycle_write_totals(void)
{
    if (gate_allows(GATE_MONITOR))
        keeper_run(monitoring_flush, NS_PER_S);
}

bool ge_prof_private_is_initialised(void)
{
    return session_is_initialised();
}

char *ge_prof_private_folder(bool of_journal)
{
    HOLD(&session_lock);
    const struct config *config = session_config();
    if (!config)
        return NULL;
    return strdup(of_journal ? config_journal_folder(config) : config->profiler->output);
}

ge_prof_result life_cycle_deinit(void)
{
    IN_SESSION;
    deferred_set(NULL);
    keeper_stop();
    log_deliver();
    /* Our capture is closed first, so that its last records count towards the limit. */
    bool is_ours = session_config() && control_view().owner == OWNER_SELF;
    ge_prof_result result = is_ours ? capture_close() : GE_PROF_OK;
    monitoring_end();
    limit_end();
    ge_prof_result rest = session_deinit();
    return result ? result : rest;
}

void ge_prof_deinit(void)
{
    life_cycle_deinit();
}

ge_prof_result ge_prof_start(void)
{
    IN_SESSION;
    capture_hold_cann_back(false);
    return session_config() ? session_start(BY_PROGRAM)
                            : init(NULL, "{\"profiler\":{\"switch\":\"on\"}}", NULL, BY_PROGRAM);
}

void ge_prof_stop(void)
{
    IN_SESSION;
    session_stop(BY_PROGRAM);
}

void ge_prof_private_note_acl_init(enum ge_prof_private_acl_init how)
{
    IN_SESSION_OR_RETURN;
    if (how != GE_PROF_ACL_PERHAPS)
        capture_hold_cann_back(false);
    session_note_acl_init(how == GE_PROF_ACL_WITH_CONFIG);
}

ge_prof_result life_cycle_open_device(struct device device)
{
    IN_SESSION;
    return session_open_device(device);
}

ge_prof_result ge_prof_device_open(uint32_t device)
{
    KEEP_ERRNO;
    /* Servers say this for each request, which must not wait for a start or a stop. */
    if (!gate_allows(GATE_FORKED) && devices_select(device))
        return GE_PROF_OK;
    return life_cycle_open_device(devices_translate(device));
}

void life_cycle_note_device(uint32_t id)
{
    if (!gate_allows(GATE_FORKED) && devices_select(id))
        return;
    struct device device = devices_translate(id);
    devices_add(device);
    IN_SESSION_OR_RETURN;
    session_open_device(device);
}

void ge_prof_device_close(uint32_t device)
{
    devices_remove(device);
}

ge_prof_result ge_prof_private_direct(uint32_t action, uint32_t device, uint32_t kinds)
{
    IN_SESSION;
    const struct library *library = control_view().library;
    const struct collector_extension *ours = library ? library->extension : NULL;
    const char *error =
        ours && ours->steer ? ours->steer(action, device, kinds) : NO_DIRECT_CAPTURE;
    return error ? log_error(GE_PROF_ERROR_COLLECTOR, "%s", error) : GE_PROF_OK;
}
