/* How the hooks and the Python package start and steer a session. */
#include "api/life_cycle.h"

#include "api/aside.h"
#include "api/deferred.h"
#include "core/base/clocks.h"
#include "core/capture.h"
#include "core/control.h"
#include "core/gate.h"
#include "core/log.h"
#include "core/session.h"
#include "core/status.h"
#include "private.h"
#include "recorder/keeper/history.h"
#include "recorder/keeper/keeper.h"
#include "recorder/keeper/monitoring.h"
#include "recorder/keeper/slow_capture.h"
#include "recorder/monitor/records.h"
#include "recorder/monitor/store.h"
#include "recorder/options.h"

#include <stdlib.h>
#include <string.h>

#define CAPTURE_WAIT_NS (10 * NS_PER_S) /* at an exit */

/* A hook may be in a library's constructor, and so hold the loader's lock, for which the session's
 * holder may be waiting. So it waits only this long, and then goes on without the session. */
#define HOOK_WAIT_NS (2 * NS_PER_S)
#define IN_SESSION_OR_RETURN                                                                       \
    BEFORE_SESSION;                                                                                \
    if (!lock_take_within(&session_lock, HOOK_WAIT_NS))                                            \
        return;                                                                                    \
    pthread_mutex_t *const held_mutex __attribute__((cleanup(lock_release_held), unused)) =        \
        &session_lock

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
    if (session_init(deferred_config(), NULL, NULL, BY_OURSELVES) &&
        (!before || strcmp(before, ge_prof_error_message()) != 0))
        log_warning("profiling is off: %s", ge_prof_error_message());
    free(before);
}

static void start_on_cpu(void)
{
    ge_prof_private_start_if_armed(false);
}

static struct aside starting = {.job = start_on_cpu}, resuming = {.job = session_resume_child},
                    ending = {.job = ge_prof_deinit};

void ge_prof_private_start_for_request(void)
{
    if (deferred_is_due() && !locks.held)
        aside_run(&starting, NS_PER_S);
}

void life_cycle_resume_child(void)
{
    aside_run(&resuming, NS_PER_S);
}

void ge_prof_private_deinit_soon(bool exits)
{
    if (!session_config() && !starting.deadline_ns) {
        ge_prof_deinit();
        return;
    }
    store_add_flags(exits ? STATE_HAS_EXITED : 0);
    aside_run(&ending, control_view().owner == OWNER_SELF ? CAPTURE_WAIT_NS : HOOK_WAIT_NS);
    if (exits && ending.deadline_ns)
        store_add_flags(STATE_IS_CLOSED); /* for whoever rescues it */
}

void ge_prof_private_note_pool_worker(void)
{
    store_add_flags(STATE_IS_POOLS);
}

void life_cycle_forget(void)
{
    starting.deadline_ns = resuming.deadline_ns = ending.deadline_ns = 0;
}

static void close_our_capture(void)
{
    if (control_view().owner == OWNER_SELF)
        capture_close();
    keeper_end_history();
}

void life_cycle_note_profiler(bool begins)
{
    IN_SESSION_OR_RETURN;
    if (begins)
        slow_capture_end();
    history_hold(begins);
}

/* The journal and the monitor go on, since the program's destructors may still have work. */
void life_cycle_before_exit(void)
{
    keeper_stop_watching();
    keeper_run(close_our_capture, CAPTURE_WAIT_NS);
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

void ge_prof_private_note_acl_init(enum ge_prof_private_acl_init how)
{
    IN_SESSION_OR_RETURN;
    if (how != GE_PROF_ACL_PERHAPS)
        capture_hold_cann_back(false);
    session_try_again();
    if (how == GE_PROF_ACL_WITH_CONFIG)
        history_stop(); /* it begins again unless that has opened a capture */
    const struct library *library = control_view().library;
    if (how == GE_PROF_ACL_WITH_CONFIG && library && library->extension &&
        library->extension->give_way)
        library->extension->give_way();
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

ge_prof_result ge_prof_private_direct(uint32_t action, uint32_t device, uint32_t kinds)
{
    IN_SESSION;
    const struct library *library = control_view().library;
    const struct collector_extension *ours = library ? library->extension : NULL;
    const char *error =
        ours && ours->steer ? ours->steer(action, device, kinds) : NO_DIRECT_CAPTURE;
    return error ? log_error(GE_PROF_ERROR_COLLECTOR, "%s", error) : GE_PROF_OK;
}
