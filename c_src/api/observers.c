/* Joins the rest of libge_prof.so to the core. */
#include "core/observers.h"

#include "advice/advice.h"
#include "advice/look_alikes.h"
#include "api/aside.h"
#include "api/captures.h"
#include "api/deferred.h"
#include "api/life_cycle.h"
#include "api/model_calls.h"
#include "api/turnstile.h"
#include "core/control.h"
#include "core/gate.h"
#include "core/log.h"
#include "core/session.h"
#include "markers/domains.h"
#include "markers/failure_record.h"
#include "markers/open_ranges.h"
#include "markers/request_record.h"
#include "recorder/keeper/history.h"
#include "recorder/keeper/journaling.h"
#include "recorder/keeper/keeper.h"
#include "recorder/keeper/limit.h"
#include "recorder/keeper/monitoring.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/monitor.h"
#include "recorder/sampler/stack_thread.h"

static uint64_t init_began_ns; /* under the session's lock */

static void read_option(struct config *config, struct json_token key,
                        const struct config_member *member)
{
    struct word name = word_of(key);
    advice_on_option(key, member);
    options_read(config, &name, member);
}

static void before_init(void)
{
    keeper_stop(); /* a forked child has one for the session that it inherited */
    monitoring_end();
    init_began_ns = clock_wall_ns();
}

static void after_init(void)
{
    const struct options *options = session_config()->options;
    advice_log(session_config(), control_dialect());
    if (!options->monitor && (options->capture_when_slow || options->device_history))
        log_warning(
            "\"capture_when_slow\" and \"device_history\" do nothing without \"monitor\": true");
    deferred_set(NULL);
    keeper_start(init_began_ns);
}

static void before_deinit(void)
{
    deferred_set(NULL);
    keeper_stop();
}

static void after_deinit(void)
{
    monitoring_end();
    limit_end();
    journal_close();
}

/* The monitor comes first, so that a request which does not wait for the disk is still counted. */
static ge_prof_result before_activating(const struct config *config, bool wants_capture)
{
    monitoring_begin(config);
    if (gate_allows(GATE_FORKED))
        keeper_resume();
    domains_choose(config->options->domains);
    if (wants_capture)
        history_stop();
    else
        aside_hurry();
    ge_prof_result result = journaling_begin(config, wants_capture);
    if (result && !session_config())
        monitoring_end();
    return result;
}

static void after_activating(ge_prof_result result)
{
    journaling_confirm(result);
    if (result && !session_config())
        monitoring_end();
    else if (gate_allows(GATE_FORKED) && gate_allows(GATE_MONITOR))
        monitoring_rescue(); /* a server may fork a child for each request */
}

static void stopped(void)
{
    journaling_end(session_config());
}

static void name_our_types(const struct library *library)
{
    if (!library->traits->takes_markers || !library->name_type)
        return;
    library->name_type(MSPROF_LEVEL_MARKER, MSPROF_MARKER_RECORD, "msproftx");
    library->name_type(MSPROF_LEVEL_MODEL, FAILURE_TYPE, "ge_prof_failure");
    library->name_type(MSPROF_LEVEL_MODEL, REQUEST_TYPE, "ge_prof_request");
}

static void capture_began(const struct library *library, enum owner owner, const char *folder)
{
    journal_capture_open(library->traits->name, owner == OWNER_SELF, folder);
}

/* In the order in which any thread takes them; see core/fork.c. The journal file's comes before
 * them all, and no lock is taken under the monitor's. */
static pthread_mutex_t *const LOCKS[] = {&loads_lock, &journal_lock, &domains_lock,
                                         &open_ranges_lock};
enum { LOCK_COUNT = sizeof LOCKS / sizeof(pthread_mutex_t *) };

static void lock_for_fork(void)
{
    stack_thread_before_fork();
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_lock(LOCKS[i]);
    quick_lock_take(&monitor_lock);
}

static void unlock_after_fork(void)
{
    quick_lock_release(&monitor_lock);
    for (size_t i = LOCK_COUNT; i > 0; i--)
        pthread_mutex_unlock(LOCKS[i - 1]);
    stack_thread_after_fork();
}

static void forked(void)
{
    turnstile_forget();
    loads_forget();
    journal_forget();
    life_cycle_forget();
    keeper_forked();
}

static const struct observers OBSERVERS = {
    .options_size = sizeof(struct options),
    .explain_syntax = look_alikes_explain,
    .explain_collector = advice_on_collector,
    .review_config = advice_on_config,
    .read_option = read_option,
    .clear_options = options_clear,
    .before_init = before_init,
    .after_init = after_init,
    .before_deinit = before_deinit,
    .after_deinit = after_deinit,
    .before_activating = before_activating,
    .after_activating = after_activating,
    .stopped = stopped,
    .settle = journal_flush,
    .resume_child = life_cycle_resume_child,
    .before_opening = captures_before_opening,
    .opened = captures_opened,
    .after_opening = captures_after_opening,
    .device_announced = captures_device_announced,
    .before_closing = captures_before_closing,
    .after_closing = captures_after_closing,
    .starting = name_our_types,
    .capture_began = capture_began,
    .capture_ended = journal_capture_close,
    .report_load = model_calls_report_load,
    .report_unload = model_calls_report_unload,
    .lock_for_fork = lock_for_fork,
    .unlock_after_fork = unlock_after_fork,
    .forked = forked,
};

__attribute__((constructor)) static void observe(void)
{
    observers = &OBSERVERS;
}
