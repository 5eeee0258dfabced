#include "api/captures.h"

#include "api/turnstile.h"
#include "core/control.h"
#include "core/log.h"
#include "core/status.h"
#include "posix/files.h"
#include "recorder/folder/cann_folder.h"
#include "recorder/folder/claim.h"
#include "recorder/journal/journal.h"
#include "recorder/loads/thread_names.h"
#include "recorder/options.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define CLOCK_SLACK_S 60 /* a shared volume has a clock of its own */

/* Guarded by the session's lock. */
static struct {
    bool had_cann, claims;
    int folders_made;
    /* While the folder of our open capture has yet to be found. */
    struct {
        char output[PATH_MAX], earlier[PATH_MAX];
        time_t since;
    } search;
} capture;

static void begin_search(const char *output)
{
    (void)snprintf(capture.search.output, PATH_MAX, "%s", output);
    capture.search.since = time(NULL) - CLOCK_SLACK_S;
    cann_folder_find(output, capture.search.since, capture.search.earlier);
}

static void search_for_folder(void)
{
    char folder[PATH_MAX];
    if (!*capture.search.output || control_view().owner != OWNER_SELF)
        return;
    cann_folder_find(capture.search.output, capture.search.since, folder);
    if (!*folder || strcmp(folder, capture.search.earlier) == 0)
        return;
    *capture.search.output = '\0';
    status_set(STATUS_OUTPUT, folder);
    journal_capture_folder(folder);
    if (capture.claims)
        claim_take(folder);
}

/* CANN resets its rings inside a log call, and so not at all while its run log is off. */
static void warn_of_second_capture(const struct library *library)
{
    enum { PROFILING_RUN_LOG = 0x1000000 | 31, INFO = 1 };
    int32_t (*is_logged)(int32_t, int32_t) = dlsym(library->handle, "CheckLogLevel");
    if (!is_logged)
        is_logged = dlsym(library->handle, "CheckLogLevelForC");
    if (is_logged && is_logged(PROFILING_RUN_LOG, INFO) != 1)
        status_warn("CANN's run log is off, and then its collector can lose the records of a "
                    "second capture and hang when it ends; set ASCEND_GLOBAL_EVENT_ENABLE=1");
}

/* CANN would fall back to the executable's folder without a word, so the folder is tried first. */
ge_prof_result captures_before_opening(const struct config *config, const struct library *library)
{
    int error = folder_prepare(config->profiler->output, &capture.folders_made);
    if (error)
        return log_error(GE_PROF_ERROR_CONFIG,
                         "%s: cannot use the output folder %s: %s; set \"output\" to a folder that "
                         "this user can write to",
                         config->source, config->profiler->output, strerror(error));
    *capture.search.output = '\0';
    if (!library->get_path)
        begin_search(config->profiler->output);
    if (!library->traits->is_cann)
        return GE_PROF_OK;
    const char *earlier = library->get_path ? library->get_path() : NULL;
    capture.had_cann |= earlier && *earlier;
    turnstile_close();
    return GE_PROF_OK;
}

void captures_opened(const struct config *config, const struct library *library, enum owner owner,
                     const char *folder)
{
    capture.claims = owner == OWNER_SELF && config->options->folder_limit;
    if (capture.claims && *folder)
        claim_take(folder);
    if (owner == OWNER_SELF && library->traits->is_cann && capture.had_cann)
        warn_of_second_capture(library);
    capture.had_cann |= library->traits->is_cann;
}

void captures_after_opening(const struct config *config, ge_prof_result result)
{
    turnstile_open();
    folder_unmake(config->profiler->output, result ? capture.folders_made : 0);
}

void captures_device_announced(void)
{
    search_for_folder();
    claim_tend();
}

void captures_before_closing(void)
{
    struct control_view view = control_view();
    if (view.recording)
        thread_names_journal_systems();
    if (view.owner != OWNER_SELF)
        return;
    captures_device_announced();
    if (view.library->traits->is_cann)
        turnstile_close();
}

void captures_after_closing(void)
{
    turnstile_open();
    claim_release();
}
