/* Makes a fork safe, and has the child start clean. */
#include "module/base/log.h"
#include "module/base/status.h"
#include "module/link/gate.h"
#include "module/markers/domains.h"
#include "module/markers/open_ranges.h"
#include "module/models/journal.h"
#include "module/models/models.h"
#include "module/monitor/monitor.h"
#include "module/session/capture.h"
#include "module/session/control.h"
#include "module/session/devices.h"
#include "module/session/keeper.h"
#include "module/session/session.h"
#include "module/session/turnstile.h"

/* The module's locks, in the order in which any thread takes them. None is held across a call to a
 * disk, a collector or the host. Before them all come the session's lock, the journal file's, a
 * collector's life-cycle lock and IN_LIBC's; of those, a fork waits only for the last. After
 * them all comes the monitor's. */
static pthread_mutex_t *const LOCKS[] = {
    &control_lock, &models_lock,      &journal_lock, &devices_lock,
    &domains_lock, &open_ranges_lock, &status_lock,  &log_lock,
};
enum { LOCK_COUNT = sizeof LOCKS / sizeof(pthread_mutex_t *) };

static bool cann_initialised; /* written with every lock held */

static void before_fork(void)
{
    KEEP_ERRNO;
    UNDER_OTHERS_LOCK;                /* libc's, for forks */
    bool locked = libc_before_fork(); /* if not, the loader is busy, most likely with CANN */
    struct control_view view = control_view();
    bool initialised = !locked || library_cann_is_initialised() ||
                       (view.library && view.library->traits->uses_cann && view.recording);
    static atomic_bool warned;
    bool profiled = library_has_called_cann() || (initialised && view.recording);
    if (profiled && !atomic_exchange(&warned, true))
        log_warning(
            "this process forks after CANN's collector was initialised: a child that goes on "
            "without exec records host time only, and can crash or hang in CANN's exit "
            "code; initialise after the fork");
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_lock(LOCKS[i]);
    quick_lock_take(&monitor_lock);
    cann_initialised = initialised;
    capture_note_fork(true);
}

static void release_all(void)
{
    quick_lock_release(&monitor_lock);
    for (size_t i = LOCK_COUNT; i > 0; i--)
        pthread_mutex_unlock(LOCKS[i - 1]);
}

static void in_parent(void)
{
    release_all();
    libc_after_fork();
}

static void in_child(void)
{
    KEEP_ERRNO;
    UNDER_OTHERS_LOCK;
    monitor_lock.sleepers = 0;
    release_all();
    libc_in_child();
    if (cann_initialised)
        library_ban_cann();
    capture_note_fork(false);
    gate_forget();
    turnstile_forget();
    control_forget();
    models_forget();
    journal_forget();
    status_forget();
    log_forget();
    session_forked();
    keeper_forked();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
