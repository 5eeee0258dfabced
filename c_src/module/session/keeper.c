#include "module/session/keeper.h"

#include "module/base/log.h"
#include "module/base/status.h"
#include "module/models/journal.h"
#include "module/private.h"
#include "module/session/session.h"
#include "module/session/watch.h"
#include "posix/threads.h"

#include <string.h>

#define TURN_NS (200 * NS_PER_MS)
#define LOCK_TRY_NS NS_PER_MS

static struct {
    pthread_t thread;
    bool is_running; /* under the session's lock */
    atomic_bool closing, is_helper;
    wakeup stop;
} keeper;

/* Whoever stops the keeper holds the session's lock meanwhile, so the keeper must not just wait. */
static bool take_session(void)
{
    while (!keeper.closing)
        if (lock_take_within(&session_lock, LOCK_TRY_NS))
            return true;
    return false;
}

static void take_turn(void)
{
    if (!session_is_initialised()) { /* a forked child, which has made no call yet */
        if (keeper.is_helper || !take_session())
            return;
        session_resume_locked();
        lock_release(&session_lock);
    }
    watch_look(take_session);
    journal_tend();
    log_nudge();
}

static void *run(void *unused)
{
    for (uint32_t seen = keeper.stop; !keeper.closing;) {
        wakeup_wait(&keeper.stop, seen, watch_time_to_next(TURN_NS));
        if (!keeper.closing)
            take_turn();
    }
    return unused;
}

static void start_thread(void)
{
    keeper.closing = false;
    const struct config *config = session_config();
    if (!config || !config->options.watch)
        return;
    int error = thread_start(&keeper.thread, "ge_prof_keeper", run, NULL);
    keeper.is_running = !error;
    if (error)
        status_warn("cannot start a thread (%s), so \"watch\" is not followed", strerror(error));
}

void keeper_start(uint64_t read_at_ns)
{
    watch_begin(read_at_ns);
    start_thread();
}

void keeper_stop(void)
{
    if (!keeper.is_running)
        return;
    keeper.closing = true;
    wakeup_signal(&keeper.stop);
    pthread_join(keeper.thread, NULL);
    keeper.is_running = false;
    watch_end();
}

/* The thread starts here, since a server that forks from C gives no later chance. It does nothing
 * for one turn, by which time a child that only runs another program has gone. */
void keeper_forked(void)
{
    keeper.is_running = keeper.is_helper = false;
    watch_forked();
    start_thread();
}

void ge_prof_private_note_helper(void)
{
    keeper.is_helper = true;
}

/* A C program may exit with no deinit, and no capture should open while it does. */
__attribute__((destructor)) static void halt_at_exit(void)
{
    keeper.closing = true;
}
