#include "core/session.h"

#include "core/capture.h"
#include "core/control.h"
#include "core/gate.h"
#include "core/log.h"
#include "core/status.h"

#include <stdlib.h>
#include <string.h>

pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct config *_Atomic config;
    enum caller wanted_by; /* the switch is on or start was called, and stop was not */
} session;

struct config *session_config(void)
{
    return session.config;
}

bool session_is_initialised(void)
{
    return session.config && !gate_allows(GATE_FORKED);
}

/* For a failure that has no caller to go to. A cause that comes again is not logged again. */
static void warn_of_failure(const char *consequence)
{
    char *before = status_copy(STATUS_WHY_IDLE);
    if (!before || strcmp(before, ge_prof_error_message()) != 0)
        log_warning("%s: %s", consequence, ge_prof_error_message());
    free(before);
    status_set(STATUS_WHY_IDLE, ge_prof_error_message());
}

/* Opens a capture if one is wanted, and else listens for one. A failure changes nothing. */
static ge_prof_result activate(const struct config *config, bool wanted, enum caller caller)
{
    ge_prof_result result = ASK(before_activating, GE_PROF_OK, config, wanted);
    if (result)
        return result;
    result = wanted ? capture_open(config, caller >= BY_SWITCH) : capture_listen(config);
    if (result && caller == BY_OURSELVES) {
        warn_of_failure("only loads are recorded");
        result = GE_PROF_OK;
    }
    TELL(after_activating, result);
    return result;
}

static void activate_again(void)
{
    if (activate(session.config, session.wanted_by, BY_OURSELVES) != GE_PROF_OK)
        warn_of_failure("nothing is recorded");
}

static void explain_off(const struct config *config, bool given)
{
    struct buffer text = {0};
    if (!given)
        buffer_add_text(&text,
                        "profiling is off: no config was given, and GE_PROF_CONFIG is not set");
    else if (!config->profiler->is_given)
        buffer_format(&text, "profiling is off: %s has no \"profiler\" key", config->source);
    else
        buffer_format(&text, "profiling is off: the \"switch\" in %s is not on", config->source);
    status_set(STATUS_WHY_IDLE, buffer_text(&text));
    buffer_free(&text);
}

static void forget_config(void)
{
    config_free(atomic_exchange(&session.config, NULL));
    session.wanted_by = BY_NOBODY;
    gate_set_forked(false);
}

ge_prof_result session_init(const char *path, const char *text, const char *options,
                            enum caller caller)
{
    TELL(before_init);
    forget_config(); /* a child's first init takes the place of its parent's */
    struct config_source source = {path, text, text ? strlen(text) : 0, config_base_of(path)};
    struct config *config = config_read(source, options);
    ge_prof_result result = config_verdict(config);
    if (!result) {
        for (int which = STATUS_CAVEAT; which <= STATUS_OUTPUT; which++)
            status_set(which, NULL);
        explain_off(config, path || text);
        result = activate(config, config->profiler->on, caller);
    }
    if (result) {
        status_set(STATUS_WHY_IDLE, ge_prof_error_message());
        config_free(config);
        return result;
    }
    session.wanted_by = config->profiler->on ? caller : BY_NOBODY;
    session.config = config;
    TELL(after_init);
    return GE_PROF_OK;
}

ge_prof_result session_deinit(void)
{
    TELL(before_deinit);
    log_deliver();
    capture_hold_cann_back(false);
    if (!session.config)
        return GE_PROF_OK;
    ge_prof_result result = capture_close();
    control_ignore();
    TELL(after_deinit);
    forget_config();
    status_set(STATUS_WHY_IDLE, NULL);
    return result;
}

void session_resume_locked(void)
{
    if (!gate_allows(GATE_FORKED))
        return;
    activate_again();
    gate_set_forked(false);
}

void session_resume_child(void)
{
    IN_SESSION;
    session_resume_locked();
}

void session_resume(void)
{
    bool forked = gate_allows(GATE_FORKED);
    if (!forked && !control_is_forgotten())
        return;
    KEEP_ERRNO;
    if (forked)
        ASK(resume_child, session_resume_child());
    /* Whoever else holds the lock is starting or stopping, and registers again too. */
    if (control_is_forgotten() && lock_take_within(&session_lock, 0)) {
        control_register_again();
        lock_release(&session_lock);
    }
}

ge_prof_result session_start(enum caller caller)
{
    ge_prof_result result = activate(session.config, true, caller);
    if (result) {
        status_set(STATUS_WHY_IDLE, ge_prof_error_message());
        return result;
    }
    if (caller != BY_ORDER || !session.wanted_by)
        session.wanted_by = caller;
    gate_set_forked(false);
    return GE_PROF_OK;
}

void session_stop(void)
{
    if (!session.config)
        return;
    if (gate_allows(GATE_FORKED) && session.wanted_by)
        status_set(STATUS_WHY_IDLE, "the capture was stopped");
    session.wanted_by = BY_NOBODY;
    session_resume_locked();
    capture_close();
    TELL(stopped);
}

enum caller session_wanted_by(void)
{
    return session.wanted_by;
}

void session_hand_to(enum caller caller)
{
    session.wanted_by = caller;
}

void session_try_again(void)
{
    session_resume_locked();
    if (session.config && control_view().owner == OWNER_NONE)
        activate_again();
}

ge_prof_result session_open_device(struct device device)
{
    session_resume_locked();
    devices_add(device);
    if (capture_hold_cann_back(false) && session.config && control_view().owner == OWNER_NONE) {
        activate_again(); /* which announces the devices */
        return GE_PROF_OK;
    }
    return capture_announce(device);
}

void session_forked(void)
{
    lock_renew(&session_lock, false);
    if (session.wanted_by == BY_ORDER)
        session.wanted_by = BY_NOBODY;
    gate_set_forked(session.config != NULL);
}
