#include "recorder/keeper/monitoring.h"

#include "core/gate.h"
#include "core/session.h"
#include "core/status.h"
#include "recorder/acl/launches.h"
#include "recorder/journal/journal.h"
#include "recorder/keeper/history.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/rescue.h"
#include "recorder/monitor/store.h"
#include "recorder/options.h"
#include "recorder/sampler/sampler.h"
#include "recorder/sampler/stack_thread.h"

#include <string.h>

#define USUAL_LIMIT 100000000
#define TURN_WAIT_NS NS_PER_S
#define RESCUE_PAUSE_NS (30 * NS_PER_S)

/* At an exit with no deinit, the keeper may still be writing. It guards the rest. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool is_on, samples;
    char token[JOURNAL_TOKEN_SIZE];
    uint64_t next_rescue_ns;
} monitoring;

static struct store_place place(const struct config *config)
{
    uint64_t limit = config->options->monitor_limit;
    return (struct store_place){config_journal_folder(config), monitoring.token,
                                limit ? limit : USUAL_LIMIT};
}

void monitoring_begin(const struct config *config)
{
    HOLD(&turn);
    if (monitoring.is_on || !config->options->monitor)
        return;
    journal_process_token(monitoring.token);
    struct store_place where = place(config);
    launches_forget();
    int error = store_begin(&where);
    if (error)
        status_warn("the monitor cannot start: %s", strerror(error));
    sampler_forget();
    monitoring.samples = !error && !config->options->no_stacks;
    gate_set_monitor(monitoring.is_on = !error);
}

void monitoring_end(void)
{
    gate_set_monitor(false);
    if (!lock_take_within(&turn, TURN_WAIT_NS))
        return;
    launches_sweep(true);
    store_finish(session_config() != NULL);
    monitoring.is_on = monitoring.samples = false;
    stack_thread_stop();
    lock_release(&turn);
}

void monitoring_rescue(void)
{
    HOLD(&turn);
    monitoring.next_rescue_ns = clock_raw_ns() + RESCUE_PAUSE_NS;
    rescue_live_states();
}

bool monitoring_gather(void)
{
    HOLD(&turn);
    return monitoring.is_on && notable_gather(history_note);
}

uint64_t monitoring_sample(uint64_t late_ns)
{
    HOLD(&turn);
    if (!monitoring.samples)
        return UINT64_MAX;
    sampler_woke(late_ns);
    return sampler_look();
}

/* Returns whether a rescue is due. */
static bool tend(bool at_once)
{
    HOLD(&turn);
    if (!monitoring.is_on || !session_is_initialised())
        return false;
    struct store_place where = place(session_config());
    launches_sweep(false);
    store_tend(&where, at_once);
    return clock_raw_ns() >= monitoring.next_rescue_ns;
}

void monitoring_tend(void)
{
    if (tend(false))
        monitoring_rescue();
}

void monitoring_flush(void)
{
    tend(true);
}

void monitoring_forked(void)
{
    lock_renew(&turn, false);
    memset(&monitoring, 0, sizeof monitoring);
    store_forget();
    stack_thread_forget();
}
