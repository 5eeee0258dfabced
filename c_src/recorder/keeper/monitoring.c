#include "recorder/keeper/monitoring.h"

#include "core/gate.h"
#include "core/session.h"
#include "core/status.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/monitor.h"
#include "recorder/monitor/store.h"
#include "recorder/options.h"

#define USUAL_LIMIT 100000000
#define TURN_WAIT_NS NS_PER_S

/* At an exit with no deinit, the keeper may still be writing. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void write_with(void (*write)(const struct store_facts *))
{
    if (!gate_allows(GATE_MONITOR) || !session_is_initialised())
        return;
    const struct config *config = session_config();
    char token[JOURNAL_TOKEN_SIZE];
    journal_process_token(token);
    write(&(struct store_facts){
        .folder = config_journal_folder(config),
        .token = token,
        .limit = config->options->monitor_limit ? config->options->monitor_limit : USUAL_LIMIT,
        .failed_loads = status_failed_loads(),
        .dropped = status_all_dropped(),
        .is_recording = gate_allows(GATE_RECORDING),
    });
}

void monitoring_begin(void)
{
    monitor_clear(true);
    gate_set_monitor(session_config()->options->monitor);
}

void monitoring_end(void)
{
    bool has_turn = lock_take_within(&turn, TURN_WAIT_NS);
    if (has_turn)
        write_with(store_finish);
    gate_set_monitor(false);
    if (has_turn)
        lock_release(&turn);
}

void monitoring_tend(void)
{
    HOLD(&turn);
    write_with(store_tend);
}

void monitoring_flush(void)
{
    HOLD(&turn);
    write_with(store_flush);
}

void monitoring_forked(void)
{
    lock_renew(&turn, false);
    monitor_clear(true);
    store_forget();
}
