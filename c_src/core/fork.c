/* Makes a fork safe, and has the child start clean. */
#include "core/capture.h"
#include "core/control.h"
#include "core/gate.h"
#include "core/log.h"
#include "core/models.h"
#include "core/session.h"
#include "core/status.h"

/* Any thread takes locks in this order: control's, the observers', and then these. None is held
 * across a call to a disk, a collector or the host. Before them all come the session's lock, a
 * collector's life-cycle lock and IN_LIBC's; of those, a fork waits only for the last. */
static pthread_mutex_t *const LOCKS[] = {&models_lock, &devices_lock, &status_lock, &log_lock};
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
    pthread_mutex_lock(&control_lock);
    TELL(lock_for_fork);
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_lock(LOCKS[i]);
    cann_initialised = initialised;
    capture_note_fork(true);
}

static void release_all(void)
{
    for (size_t i = LOCK_COUNT; i > 0; i--)
        pthread_mutex_unlock(LOCKS[i - 1]);
    TELL(unlock_after_fork);
    pthread_mutex_unlock(&control_lock);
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
    release_all();
    libc_in_child();
    if (cann_initialised)
        library_ban_cann();
    capture_note_fork(false);
    gate_forget();
    control_forget();
    status_forget();
    log_forget();
    session_forked();
    TELL(forked);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
