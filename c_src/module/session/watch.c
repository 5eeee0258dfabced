#include "module/session/watch.h"

#include "module/base/log.h"
#include "module/base/status.h"
#include "module/models/models.h"
#include "module/session/capture.h"
#include "module/session/control.h"
#include "module/session/request.h"
#include "module/session/session.h"
#include "posix/threads.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CLOCK_SLACK_NS (20 * NS_PER_MS) /* a file's times come from a coarser clock than ours */

/* Of the file that a path leads to now, whatever has been renamed or relinked. */
struct signature {
    uint64_t device, inode, size, modified_ns, changed_ns;
};

static struct {
    struct signature seen, applied, request_file;
    bool complained;
    struct word request; /* the last one seen */
    uint64_t ends_ns;    /* 0 unless it is under way */
    bool recorded;
} watch;

static const struct signature UNKNOWN = {.size = UINT64_MAX};

static struct signature signature_of(const char *path)
{
    struct stat file;
    if (!path || stat(path, &file) != 0)
        return (struct signature){0};
    return (struct signature){file.st_dev, file.st_ino, (uint64_t)file.st_size,
                              clock_ns_of(file.st_mtim), clock_ns_of(file.st_ctim)};
}

static bool same(const struct signature *one, const struct signature *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

void watch_begin(uint64_t read_at_ns)
{
    const struct config *config = session_config();
    memset(&watch, 0, sizeof watch);
    watch.seen = signature_of(config->options.watch ? config->path : NULL);
    watch.applied = watch.seen.changed_ns > read_at_ns - CLOCK_SLACK_NS ? UNKNOWN : watch.seen;
}

void watch_forked(void)
{
    watch.request = (struct word){0};
    watch.request_file = UNKNOWN;
    watch.ends_ns = 0;
}

static void start(enum caller caller)
{
    if (session_start(caller) != GE_PROF_OK)
        log_warning("%s", ge_prof_error_message());
}

static ge_prof_result apply(struct config *fresh)
{
    bool was_on = session_config()->profiler->on;
    ge_prof_result result = session_reload(fresh);
    bool on = session_config()->profiler->on;
    if (on && !was_on)
        start(BY_SWITCH);
    else if (was_on && !on && watch.ends_ns)
        session_hand_to_request();
    else if (was_on && !on)
        session_stop(BY_SWITCH);
    return result;
}

/* A file is read only once it has stood still for one turn. */
static void follow_config(const struct config *config, bool (*take_session)(void))
{
    struct signature before = watch.seen;
    watch.seen = signature_of(config->path);
    if (!same(&watch.seen, &before) || same(&watch.seen, &watch.applied))
        return;
    struct config *fresh =
        config_read((struct config_source){.path = config->path, .base = config->base}, NULL);
    ge_prof_result result = config_verdict(fresh);
    if (!result && fresh->is_blank) /* as a file is, while it is being written */
        result = log_error(GE_PROF_ERROR_CONFIG, "%s: it is empty", config->path);
    if (!result && take_session()) {
        result = apply(fresh);
        lock_release(&session_lock);
    }
    config_free(fresh);
    watch.applied = before; /* only now, so that a child forked meanwhile reads it for itself */
    if (result && !watch.complained)
        log_warning("%s. Profiling stays as it was", ge_prof_error_message());
    watch.complained = result != GE_PROF_OK;
}

static char *copy_reason(void)
{
    struct control_view view = control_view();
    if (!view.recording)
        return status_copy_reason(false);
    if (view.owner == OWNER_OTHER)
        return strdup("another party, such as acl.init or msprof, owns the capture, which goes on");
    if (!session_is_requests())
        return strdup("it was recording already, and goes on");
    return status_copy(STATUS_TROUBLE);
}

static void answer(bool finished)
{
    capture_find_folder();
    watch.recorded |= control_view().recording;
    char *reason = copy_reason();
    if (finished) {
        session_stop(BY_REQUEST);
        watch.ends_ns = 0;
    }
    char *folder = watch.recorded ? status_copy(STATUS_OUTPUT) : NULL;
    struct buffer members = {0};
    buffer_add_member(&members, "request", watch.request.text);
    buffer_format(&members, ",\"finished\":%s,\"recorded\":%s", finished ? "true" : "false",
                  watch.recorded ? "true" : "false");
    buffer_add_member(&members, "folder", folder);
    buffer_add_member(&members, "reason", reason);
    models_journal_other("answer", clock_now(), &members);
    free(folder);
    free(reason);
}

void watch_end(void)
{
    if (watch.ends_ns)
        answer(true);
}

static void take_up(const struct request *request)
{
    watch_end();
    watch.request = request->id;
    if (control_view().owner == OWNER_NONE)
        start(BY_REQUEST);
    watch.ends_ns = clock_raw_ns() + request->length_ns;
    watch.recorded = false;
    answer(false);
}

/* The file is opened only if it is new, since every open takes a low descriptor for a moment. */
static void follow_requests(const struct config *config, bool (*take_session)(void))
{
    char path[PATH_MAX + sizeof REQUEST_NAME];
    (void)snprintf(path, sizeof path, "%s/" REQUEST_NAME, config_journal_folder(config));
    struct signature now = signature_of(path);
    struct request request;
    if (!now.size || same(&now, &watch.request_file) || !request_read(path, &request))
        return;
    if (now.changed_ns < clock_wall_ns() - CLOCK_SLACK_NS)
        watch.request_file = now;
    if (request.length_ns && strcmp(request.id.text, watch.request.text) != 0 && take_session()) {
        take_up(&request);
        lock_release(&session_lock);
    }
}

void watch_look(bool (*take_session)(void))
{
    const struct config *config = session_config();
    if (!config->options.watch)
        return;
    watch.recorded |= control_view().recording;
    if (watch.ends_ns && clock_raw_ns() >= watch.ends_ns && take_session()) {
        watch_end();
        lock_release(&session_lock);
    }
    follow_config(config, take_session);
    follow_requests(config, take_session);
}

uint64_t watch_time_to_next(uint64_t longest_ns)
{
    uint64_t now = clock_raw_ns();
    if (!watch.ends_ns || watch.ends_ns > now + longest_ns)
        return longest_ns;
    return watch.ends_ns > now ? watch.ends_ns - now : 0;
}
