#include "recorder/keeper/keeper.h"

#include "core/control.h"
#include "core/log.h"
#include "core/session.h"
#include "core/status.h"
#include "posix/threads.h"
#include "private.h"
#include "recorder/folder/claim.h"
#include "recorder/keeper/history.h"
#include "recorder/keeper/limit.h"
#include "recorder/keeper/monitoring.h"
#include "recorder/keeper/slow_capture.h"
#include "recorder/keeper/watch.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/store.h"
#include "recorder/options.h"

#include <string.h>

#define TURN_NS (200 * NS_PER_MS)
#define GATHER_PAUSE_NS (10 * NS_PER_MS)
#define LOCK_TRY_NS NS_PER_MS

/* Each keeper has an even number. It adds this while it runs the host's log handler, which may be
 * waiting for the very thread that stops the keeper, so that one must not wait for it in turn. */
#define IN_HANDLER 1u

static struct {
    pthread_t thread;
    atomic_bool is_running; /* changed under the session's lock */
    _Atomic uint32_t number;
    atomic_bool is_helper, is_exiting;
    wakeup stop;
    void (*_Atomic job)(void);
} keeper;

static __thread uint32_t own_number;

static bool goes_on(void)
{
    return keeper.number == own_number;
}

/* Whoever stops the keeper holds the session's lock meanwhile, so the keeper must not just wait. */
static bool take_session(void)
{
    while (goes_on())
        if (lock_take_within(&session_lock, LOCK_TRY_NS))
            return true;
    return false;
}

static void take_turn(void)
{
    UNDER_OTHERS_LOCK;               /* messages wait for the turn's end */
    if (!session_is_initialised()) { /* a forked child, which has made no call yet */
        if (keeper.is_helper || !session_config()->options->watch || !take_session())
            return;
        session_resume_locked();
        lock_release(&session_lock);
    }
    if (journal_tend()) {
        loads_journal_all();
        monitoring_flush();
    }
    monitoring_tend();
    if (!keeper.is_exiting) {
        watch_look(take_session);
        slow_capture_tend(take_session);
        history_tend(take_session);
    }
    journal_flush();
    if (lock_take_within(&session_lock, 0)) {
        (control_view().owner == OWNER_SELF ? claim_tend
                                            : claim_release)(); /* as by acl.finalize */
        lock_release(&session_lock);
    }
    limit_tend();
}

static void do_job(void)
{
    void (*job)(void) = keeper.job;
    if (job && take_session()) {
        job();
        lock_release(&session_lock);
        journal_flush();
        keeper.job = NULL;
    }
}

static bool swap_number(uint32_t expected, uint32_t next)
{
    return atomic_compare_exchange_strong(&keeper.number, &expected, next);
}

/* Returns how late it woke. */
static uint64_t sleep_on(wakeup *event, uint32_t seen, uint64_t ns)
{
    uint64_t due_ns = clock_raw_ns() + ns;
    wakeup_wait(event, seen, ns);
    uint64_t now = clock_raw_ns();
    return now > due_ns ? now - due_ns : 0;
}

/* Until the next turn, it only samples what is overdue, and gathers what the monitor has queued,
 * with a pause after each batch. */
static void wait_for_turn(void)
{
    uint64_t due_ns = clock_raw_ns() + watch_time_to_next(TURN_NS), late_ns = 0;
    for (;;) {
        uint32_t seen = notable_queued, seen_stop = keeper.stop;
        uint64_t pause_ns = monitoring_sample(late_ns), now = clock_raw_ns();
        if (keeper.job || !goes_on() || now >= due_ns)
            return;
        if (monitoring_gather())
            late_ns = sleep_on(&keeper.stop, seen_stop, GATHER_PAUSE_NS);
        else
            late_ns =
                sleep_on(&notable_queued, seen, pause_ns < due_ns - now ? pause_ns : due_ns - now);
    }
}

static void wake(void)
{
    wakeup_signal(&keeper.stop);
    wakeup_signal(&notable_queued);
}

static void *run(void *number)
{
    own_number = (uint32_t)(uintptr_t)number;
    while (goes_on()) {
        wait_for_turn();
        if (keeper.job)
            do_job();
        else if (goes_on())
            take_turn();
        if (!swap_number(own_number, own_number + IN_HANDLER))
            break;
        log_nudge();
        swap_number(own_number + IN_HANDLER, own_number);
    }
    return NULL;
}

/* Tells the keeper to stop. Returns whether it is in the host's handler. */
static bool dismiss(void)
{
    uint32_t number = keeper.number;
    while (!atomic_compare_exchange_weak(&keeper.number, &number, (number | IN_HANDLER) + 1))
        continue;
    return number & IN_HANDLER;
}

static void start_thread(void)
{
    const struct config *config = session_config();
    if (!config ||
        !(config->options->watch || config->options->folder_limit || config->options->monitor))
        return;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    int error =
        thread_start(&keeper.thread, "ge_prof_keeper", run, (void *)(uintptr_t)keeper.number);
    keeper.is_running = !error;
    if (error)
        status_warn("cannot start a thread (%s), so \"watch\", \"monitor\" and \"folder_limit\" "
                    "are not followed",
                    strerror(error));
}

void keeper_start(uint64_t read_at_ns)
{
    watch_begin(read_at_ns);
    history_forget();
    slow_capture_forget();
    if (session_config()->options->monitor)
        monitoring_rescue();
    limit_begin();
    start_thread();
}

void keeper_stop(void)
{
    if (!keeper.is_running)
        return;
    bool is_in_handler = dismiss();
    wake();
    if (is_in_handler)
        pthread_detach(keeper.thread);
    else
        pthread_join(keeper.thread, NULL);
    keeper.is_running = false;
    keeper.job = NULL;
    watch_end();
    keeper_end_history();
}

void keeper_end_history(void)
{
    if (session_config()->options->device_history)
        monitoring_gather();
    history_stop();
}

void keeper_run(void (*job)(void), uint64_t limit_ns)
{
    KEEP_ERRNO;
    if (locks.held || !session_is_initialised()) /* as by an exit in a signal's handler */
        return;
    if (!keeper.is_running) {
        if (lock_take_within(&session_lock, limit_ns)) {
            job();
            lock_release(&session_lock);
            journal_flush();
        }
        return;
    }
    keeper.job = job;
    wake();
    for (uint64_t began = clock_raw_ns();
         keeper.job == job && keeper.is_running && clock_raw_ns() - began < limit_ns;)
        clock_sleep_ns(LOCK_TRY_NS / 4);
}

void keeper_stop_watching(void)
{
    keeper.is_exiting = true;
}

/* With "watch" the thread starts here, since a worker must answer before it has made any call. It
 * does nothing for one turn, by which time a child that only runs another program has gone. */
void keeper_forked(void)
{
    dismiss();
    keeper.is_running = keeper.is_helper = keeper.is_exiting = false;
    keeper.job = NULL;
    claim_release();
    watch_forked();
    history_forget();
    slow_capture_forget();
    monitoring_forked();
    if (session_config() && session_config()->options->watch)
        start_thread();
}

void keeper_resume(void)
{
    if (!keeper.is_running)
        start_thread();
}

void ge_prof_private_note_helper(void)
{
    keeper.is_helper = true;
}

/* A C program may exit with no deinit. No capture should open, or be left half made, as it does. */
__attribute__((destructor)) static void halt_at_exit(void)
{
    keeper_stop_watching();
    if (!locks.held)
        store_add_flags(STATE_HAS_EXITED);
    if (keeper.is_running)
        keeper_run(monitoring_end, 2 * NS_PER_S);
    dismiss();
    if (!locks.held && lock_take_within(&session_lock, TURN_NS)) {
        if (atomic_exchange(&keeper.is_running, false)) /* or a host's sanitizer sees a leak */
            pthread_detach(keeper.thread);
        lock_release(&session_lock);
    }
}
