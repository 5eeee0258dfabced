/* Makes a fork safe, and has the child start clean. Locks are taken here in the order that holds
 * everywhere, after the session's. */
#include "module/base/log.h"
#include "module/base/status.h"
#include "module/link/gate.h"
#include "module/markers/domains.h"
#include "module/markers/open_ranges.h"
#include "module/models/journal.h"
#include "module/models/models.h"
#include "module/session/capture.h"
#include "module/session/control.h"
#include "module/session/devices.h"
#include "module/session/session.h"
#include "module/session/turnstile.h"

static bool cann_initialised; /* written with every lock held */

static void before_fork(void)
{
    KEEP_ERRNO;
    struct control_view view = control_view();
    bool initialised = library_cann_is_initialised() ||
                       (view.library && view.library->traits->uses_cann && view.recording);
    static atomic_bool warned;
    bool profiled = library_has_called_cann() || (initialised && view.recording);
    if (profiled && !atomic_exchange(&warned, true))
        log_warning(
            "this process forks after CANN's collector was initialised: a child that goes on "
            "without exec records host time only, and can crash or hang in CANN's exit "
            "code; initialise after the fork");
    control_lock();
    models_lock();
    journal_lock();
    devices_lock();
    domains_lock();
    open_ranges_lock();
    status_lock();
    log_lock();
    cann_initialised = initialised;
    capture_note_fork(true);
}

static void after_fork(void)
{
    log_unlock();
    status_unlock();
    open_ranges_unlock();
    domains_unlock();
    devices_unlock();
    journal_unlock();
    models_unlock();
    control_unlock();
}

static void in_child(void)
{
    KEEP_ERRNO;
    after_fork();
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
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, in_child);
}
