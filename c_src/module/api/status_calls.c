/* The exported calls that say what is being recorded. None waits for a disk or a collector. */
#include "module/base/log.h"
#include "module/base/status.h"
#include "module/link/gate.h"
#include "module/models/models.h"
#include "module/session/capture.h"
#include "module/session/control.h"
#include "module/session/session.h"

#include <stdlib.h>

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
    if (lock_take_within(&session_lock, 0)) { /* a health check must not wait for a stop */
        capture_find_folder();
        lock_release(&session_lock);
    }
    log_deliver();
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
