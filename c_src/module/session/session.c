#include "module/session/session.h"

#include "module/base/log.h"
#include "module/base/status.h"
#include "module/link/gate.h"
#include "module/markers/domains.h"
#include "module/models/journal.h"
#include "module/models/models.h"
#include "module/private.h"
#include "module/session/capture.h"
#include "module/session/control.h"

#include <stdlib.h>
#include <string.h>

/* `lock` is the first of all locks. It is held across collector calls, so the callback and the
 * recording calls never take it. A fork does not wait for it: the child gets a new one. */
static struct {
    pthread_mutex_t lock;
    struct config *_Atomic config; /* NULL until init */
    bool wanted;                   /* the switch is on or start was called, and stop was not */
} session = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool journal_stays_on(const struct config *config)
{
    return config->options.journal || config->options.watch || config->options.attach;
}

static ge_prof_result open_journal(const struct config *config)
{
    const char *folder =
        config->options.journal ? config->options.journal : config->profiler->output;
    const char *key = config->options.journal ? "journal" : "output";
    int error = journal_open(folder);
    if (!error)
        return GE_PROF_OK;
    return log_error(GE_PROF_ERROR_CONFIG,
                     "%s: cannot use the %s folder %s: %s; set \"%s\" to a folder that this user "
                     "can write to",
                     config->source, key, folder, strerror(error), key);
}

enum caller {
    BY_PROGRAM,   /* which gets the error, and is left as it was */
    BY_OURSELVES, /* a hook, or a forked child's first call */
    FROM_OUTSIDE, /* the config's switch, or a request */
};

/* For a failure that has no caller to go to. A cause that comes again is not logged again. */
static void warn_of_failure(const char *consequence)
{
    char *before = status_copy(STATUS_WHY_IDLE);
    if (!before || strcmp(before, ge_prof_error_message()) != 0)
        log_warning("%s: %s", consequence, ge_prof_error_message());
    free(before);
    status_set(STATUS_WHY_IDLE, ge_prof_error_message());
}

/* Opens the journal, and a capture if one is wanted. A failure leaves both as they were. */
static ge_prof_result activate(const struct config *config, bool wanted, enum caller caller)
{
    bool opens_journal = (wanted || journal_stays_on(config)) && !journal_file_number();
    ge_prof_result result = opens_journal ? open_journal(config) : GE_PROF_OK;
    if (result)
        return result;
    result = wanted ? capture_open(config, caller == FROM_OUTSIDE) : capture_listen(config);
    if (result && caller == BY_OURSELVES) {
        warn_of_failure("only loads are recorded");
        result = GE_PROF_OK;
    }
    if (opens_journal && result)
        journal_discard();
    else if (opens_journal)
        models_journal_all();
    if (!result)
        session.wanted = wanted;
    return result;
}

static void activate_again(void)
{
    if (activate(session.config, session.wanted, BY_OURSELVES) != GE_PROF_OK)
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

static enum dialect dialect_in_use(void)
{
    const struct library *library = control_view().library;
    return library ? library->traits->dialect : DIALECT_FULL;
}

static void forget_config(void)
{
    config_free(atomic_exchange(&session.config, NULL));
    session.wanted = false;
    gate_set_forked(false);
}

static ge_prof_result init_locked(const char *path, const char *text, const char *options,
                                  enum caller caller)
{
    /* `ge-prof run` says where it was started, since the program may have moved before it inits. */
    const char *of_run = getenv("GE_PROF_CONFIG");
    const char *base =
        path && of_run && strcmp(path, of_run) == 0 ? getenv("GE_PROF_RUN_FOLDER") : NULL;
    struct config *config =
        config_read((struct config_source){path, text, text ? strlen(text) : 0, base}, options);
    ge_prof_result result = config_verdict(config);
    if (!result) {
        for (int which = STATUS_CAVEAT; which <= STATUS_OUTPUT; which++)
            status_set(which, NULL);
        explain_off(config, path || text);
        domains_choose(config->options.domains);
        result = activate(config, config->profiler->on, caller);
    }
    if (result) {
        status_set(STATUS_WHY_IDLE, ge_prof_error_message());
        config_free(config);
        return result;
    }
    findings_warn(&config->findings, config->source, config->path != NULL, dialect_in_use());
    session.config = config;
    return GE_PROF_OK;
}

static ge_prof_result init(const char *path, const char *text, const char *options,
                           enum caller caller)
{
    KEEP_ERRNO;
    HOLD(&session.lock);
    if (gate_allows(GATE_FORKED)) /* a child's first init takes the place of its parent's */
        forget_config();
    if (session.config) {
        log_warning(
            "ge_prof is initialised already, so this init changes nothing; call deinit first");
        return GE_PROF_OK;
    }
    const char *from_environment = getenv("GE_PROF_CONFIG");
    if (!path && !text && from_environment && *from_environment)
        path = from_environment;
    return init_locked(path, text, options, caller);
}

ge_prof_result ge_prof_init_with(const char *path, const char *text, const char *options)
{
    return init(path, text, options, BY_PROGRAM);
}

ge_prof_result ge_prof_private_init_for_hook(const char *path)
{
    return init(path, NULL, NULL, BY_OURSELVES);
}

ge_prof_result ge_prof_init(const char *path)
{
    return ge_prof_init_with(path, NULL, NULL);
}

bool ge_prof_private_is_initialised(void)
{
    return session.config && !gate_allows(GATE_FORKED);
}

ge_prof_result session_deinit(void)
{
    KEEP_ERRNO;
    HOLD(&session.lock);
    if (!session.config)
        return GE_PROF_OK;
    ge_prof_result result = capture_close();
    control_ignore();
    journal_close();
    forget_config();
    capture_hold_cann_back(false);
    status_set(STATUS_WHY_IDLE, NULL);
    return result;
}

void ge_prof_deinit(void)
{
    session_deinit();
}

static void resume_locked(void)
{
    if (!gate_allows(GATE_FORKED))
        return;
    activate_again();
    gate_set_forked(false);
}

void session_resume(void)
{
    if (!gate_allows(GATE_FORKED) && !control_is_forgotten())
        return;
    KEEP_ERRNO;
    HOLD(&session.lock);
    resume_locked();
    control_register_again();
}

static ge_prof_result start_locked(enum caller caller)
{
    ge_prof_result result = activate(session.config, true, caller);
    if (result)
        status_set(STATUS_WHY_IDLE, ge_prof_error_message());
    else
        gate_set_forked(false);
    return result;
}

ge_prof_result ge_prof_start(void)
{
    KEEP_ERRNO;
    HOLD(&session.lock);
    capture_hold_cann_back(false);
    return session.config
               ? start_locked(BY_PROGRAM)
               : init_locked(NULL, "{\"profiler\":{\"switch\":\"on\"}}", NULL, BY_PROGRAM);
}

ge_prof_result ge_prof_private_start_from_outside(void)
{
    HOLD(&session.lock);
    return session.config ? start_locked(FROM_OUTSIDE) : GE_PROF_OK;
}

void ge_prof_private_hold_cann_back(bool hold)
{
    capture_hold_cann_back(hold);
}

void ge_prof_private_note_acl_init(bool had_config)
{
    HOLD(&session.lock);
    resume_locked();
    if (session.config && control_view().owner == OWNER_NONE)
        activate_again();
    if (had_config)
        capture_give_way();
}

ge_prof_result ge_prof_private_reread_config(void)
{
    HOLD(&session.lock);
    resume_locked();
    struct config *config = session.config;
    if (!config || !config->path)
        return GE_PROF_OK;
    struct config *fresh =
        config_read((struct config_source){.path = config->path, .base = config->base}, NULL);
    ge_prof_result result = config_verdict(fresh);
    if (!result && fresh->is_blank) /* as a file is, while it is being written */
        result = log_error(GE_PROF_ERROR_CONFIG, "%s: it is empty", config->path);
    bool moves_journal = !result && !config->options.journal &&
                         strcmp(config->profiler->output, fresh->profiler->output) != 0;
    if (moves_journal) {
        free(fresh->options.journal);
        fresh->options.journal = NULL;
        result = open_journal(fresh);
        if (result)
            open_journal(config);
        models_journal_all();
    }
    if (!result) {
        findings_warn(&fresh->findings, fresh->source, true, dialect_in_use());
        struct profiler *before = config->profiler;
        config->profiler = fresh->profiler;
        fresh->profiler = before;
    }
    config_free(fresh);
    return result;
}

char *ge_prof_private_describe_session(void)
{
    HOLD(&session.lock);
    const struct config *config = session.config;
    struct buffer out = {0};
    buffer_format(&out, "{\"watch\":%d,\"on\":%d", config && config->options.watch,
                  config && config->profiler->on);
    buffer_add_path_member(&out, "path", config ? config->path : NULL);
    buffer_add_text(&out, "}");
    return buffer_take(&out);
}

void ge_prof_stop(void)
{
    KEEP_ERRNO;
    HOLD(&session.lock);
    if (!session.config)
        return;
    if (gate_allows(GATE_FORKED) && session.wanted)
        status_set(STATUS_WHY_IDLE, "the capture was stopped");
    session.wanted = false;
    resume_locked();
    capture_close();
    if (control_view().owner == OWNER_OTHER)
        return;

    if (!journal_stays_on(session.config))
        journal_close();
}

ge_prof_result session_open_device(struct device device)
{
    HOLD(&session.lock);
    resume_locked();
    devices_add(device);
    if (capture_hold_cann_back(false) && session.config && control_view().owner == OWNER_NONE) {
        activate_again(); /* which announces the devices */
        return GE_PROF_OK;
    }
    return capture_announce(device);
}

ge_prof_result session_choose_library(const char *collector, struct library_choice *choice)
{
    HOLD(&session.lock);
    return library_choose(collector, choice);
}

ge_prof_result ge_prof_private_direct(uint32_t action, uint32_t device, uint32_t kinds)
{
    HOLD(&session.lock);
    const struct library *library = control_view().library;
    const struct collector_extension *ours = library ? library->extension : NULL;
    const char *error =
        ours && ours->steer ? ours->steer(action, device, kinds) : NO_DIRECT_CAPTURE;
    return error ? log_error(GE_PROF_ERROR_COLLECTOR, "%s", error) : GE_PROF_OK;
}

ge_prof_result ge_prof_device_open(uint32_t device)
{
    KEEP_ERRNO;
    /* Servers say this for each request, which must not wait for a start or a stop. */
    if (!gate_allows(GATE_FORKED) && devices_select(device))
        return GE_PROF_OK;
    return session_open_device(devices_translate(device));
}

void ge_prof_device_close(uint32_t device)
{
    devices_remove(device);
}

bool ge_prof_enabled(void)
{
    session_resume();
    return gate_allows(GATE_TASK_TIME);
}

ge_prof_status *ge_prof_status_get(void)
{
    static const char *const owners[] = {[OWNER_SELF] = "self", [OWNER_OTHER] = "other"};
    KEEP_ERRNO;
    session_resume();
    if (pthread_mutex_trylock(&session.lock) == 0) { /* a health check must not wait for a stop */
        capture_find_folder();
        pthread_mutex_unlock(&session.lock);
    }
    struct control_view view = control_view();
    ge_prof_status *status = malloc(sizeof *status);
    if (status)
        *status = (ge_prof_status){
            .recording = view.recording,
            .collector = view.library ? view.library->traits->name : NULL,
            .owner = owners[view.owner],
            .output = status_copy(STATUS_OUTPUT),
            .journal = status_copy(STATUS_JOURNAL),
            .reason = status_copy_reason(view.recording),
            .dropped = status_all_dropped(),
            .failed_loads = models_failures(),
        };
    return status;
}

void ge_prof_status_free(ge_prof_status *status)
{
    if (!status)
        return;
    free((char *)status->output);
    free((char *)status->journal);
    free((char *)status->reason);
    free(status);
}

void session_forked(void)
{
    pthread_mutex_init(&session.lock, NULL);
    gate_set_forked(session.config != NULL);
}
