#include "module/session/session.h"

#include "module/base/log.h"
#include "module/base/status.h"
#include "module/link/gate.h"
#include "module/markers/domains.h"
#include "module/models/journal.h"
#include "module/models/models.h"
#include "module/session/capture.h"
#include "module/session/control.h"

#include <stdlib.h>
#include <string.h>

/* How long a forked child's calls wait, in all, for its capture to open. */
#define RESUME_WAIT_NS NS_PER_S
#define RESUME_STEP_NS (100 * NS_PER_US)

pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct config *_Atomic config;
    bool wanted;      /* the switch is on or start was called, and stop was not */
    bool is_requests; /* and only a request wants it */
    _Atomic uint64_t resumed_by_ns;
} session;

const struct config *session_config(void)
{
    return session.config;
}

bool session_is_initialised(void)
{
    return session.config && !gate_allows(GATE_FORKED);
}

static bool journal_stays_on(const struct config *config)
{
    return config->options.journal || config->options.watch || config->options.attach ||
           config->options.monitor;
}

static ge_prof_result open_journal(const struct config *config)
{
    const char *folder = config_journal_folder(config);
    const char *key = config->options.journal ? "journal" : "output";
    int error = journal_open(folder);
    if (!error)
        return GE_PROF_OK;
    return log_error(GE_PROF_ERROR_CONFIG,
                     "%s: cannot use the %s folder %s: %s; set \"%s\" to a folder that this user "
                     "can write to",
                     config->source, key, folder, strerror(error), key);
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

/* Opens the journal, and a capture if one is wanted. A failure leaves both as they were. */
static ge_prof_result activate(const struct config *config, bool wanted, enum caller caller)
{
    bool opens_journal = (wanted || journal_stays_on(config)) && !journal_file_number();
    ge_prof_result result = opens_journal ? open_journal(config) : GE_PROF_OK;
    if (result)
        return result;
    result = wanted ? capture_open(config, caller >= BY_SWITCH) : capture_listen(config);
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
    session.wanted = session.is_requests = false;
    gate_set_forked(false);
}

ge_prof_result session_init(const char *path, const char *text, const char *options,
                            enum caller caller)
{
    forget_config(); /* a child's first init takes the place of its parent's */
    struct config_source source = {path, text, text ? strlen(text) : 0, config_base_of(path)};
    struct config *config = config_read(source, options);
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

ge_prof_result session_deinit(void)
{
    capture_hold_cann_back(false);
    if (!session.config)
        return GE_PROF_OK;
    ge_prof_result result = capture_close();
    control_ignore();
    journal_close();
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

static void *resume_aside(void *unused)
{
    FLUSH_JOURNAL;
    HOLD(&session_lock);
    session_resume_locked();
    return unused;
}

/* The opening has a thread to itself, so that a stalled disk cannot keep a request. */
static void resume_child(void)
{
    uint64_t none = 0, deadline_ns = clock_raw_ns() + RESUME_WAIT_NS;
    pthread_t thread;
    bool is_first = atomic_compare_exchange_strong(&session.resumed_by_ns, &none, deadline_ns);
    if (is_first && thread_start(&thread, "ge_prof_resume", resume_aside, NULL) != 0) {
        resume_aside(NULL);
        return;
    }
    while (is_first ? pthread_tryjoin_np(thread, NULL) != 0 : gate_allows(GATE_FORKED)) {
        if (clock_raw_ns() >= session.resumed_by_ns) {
            if (is_first)
                pthread_detach(thread);
            return;
        }
        clock_sleep_ns(RESUME_STEP_NS);
    }
}

void session_resume(void)
{
    bool forked = gate_allows(GATE_FORKED);
    if (!forked && !control_is_forgotten())
        return;
    KEEP_ERRNO;
    if (forked)
        resume_child();
    /* Whoever else holds the lock is starting or stopping, and registers again too. */
    if (control_is_forgotten() && lock_take_within(&session_lock, 0)) {
        control_register_again();
        lock_release(&session_lock);
    }
}

ge_prof_result session_start(enum caller caller)
{
    bool is_requests = caller == BY_REQUEST && !session.wanted;
    ge_prof_result result = activate(session.config, true, caller);
    if (result) {
        status_set(STATUS_WHY_IDLE, ge_prof_error_message());
        return result;
    }
    session.is_requests = is_requests;
    gate_set_forked(false);
    return GE_PROF_OK;
}

void session_hand_to_request(void)
{
    session.is_requests = true;
}

bool session_is_requests(void)
{
    return session.is_requests;
}

void session_stop(enum caller caller)
{
    if (!session.config || (caller == BY_REQUEST && !session.is_requests))
        return;
    if (gate_allows(GATE_FORKED) && session.wanted)
        status_set(STATUS_WHY_IDLE, "the capture was stopped");
    session.wanted = session.is_requests = false;
    session_resume_locked();
    capture_close();
    if (control_view().owner != OWNER_OTHER && !journal_stays_on(session.config))
        journal_close();
}

ge_prof_result session_reload(struct config *fresh)
{
    struct config *config = session.config;
    struct profiler *before = config->profiler;
    config->profiler = fresh->profiler;
    if (!config->options.journal && strcmp(before->output, fresh->profiler->output) != 0) {
        ge_prof_result result = open_journal(config);
        if (result) {
            config->profiler = before;
            journal_open(before->output);
        }
        models_journal_all();
        if (result)
            return result;
    }
    fresh->profiler = before;
    findings_warn(&fresh->findings, fresh->source, true, dialect_in_use());
    return GE_PROF_OK;
}

void session_note_acl_init(bool had_config)
{
    session_resume_locked();
    if (session.config && control_view().owner == OWNER_NONE)
        activate_again();
    if (had_config)
        capture_give_way();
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
    /* The child answers a request for itself. */
    session.wanted &= !session.is_requests;
    session.is_requests = false;
    session.resumed_by_ns = 0;
    gate_set_forked(session.config != NULL);
}
