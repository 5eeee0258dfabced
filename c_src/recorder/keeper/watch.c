#include "recorder/keeper/watch.h"

#include "advice/advice.h"
#include "core/base/locks.h"
#include "core/capture.h"
#include "core/control.h"
#include "core/log.h"
#include "core/session.h"
#include "core/status.h"
#include "recorder/keeper/journaling.h"
#include "recorder/keeper/order.h"
#include "recorder/loads/loads.h"
#include "recorder/options.h"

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
    struct signature seen, applied, order_file;
    bool complained;
    struct word order;        /* the last one seen */
    _Atomic uint64_t ends_ns; /* 0 unless it is under way */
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
    watch.seen = signature_of(config->options->watch ? config->path : NULL);
    watch.applied = watch.seen.changed_ns > read_at_ns - CLOCK_SLACK_NS ? UNKNOWN : watch.seen;
}

void watch_forked(void)
{
    watch.order = (struct word){0};
    watch.order_file = UNKNOWN;
    watch.ends_ns = 0;
}

bool watch_has_order(void)
{
    return watch.ends_ns;
}

static void start(enum caller caller)
{
    if (session_start(caller) != GE_PROF_OK)
        log_warning("%s", ge_prof_error_message());
}

/* Takes the "profiler" object of a sound config for later captures. A failure changes nothing. */
static ge_prof_result reload(struct config *fresh)
{
    struct config *config = session_config();
    struct profiler *before = config->profiler;
    config->profiler = fresh->profiler;
    if (!config->options->journal && strcmp(before->output, fresh->profiler->output) != 0) {
        ge_prof_result result = journaling_move(config);
        if (result) {
            config->profiler = before;
            journal_open(before->output);
        }
        loads_journal_all();
        if (result)
            return result;
    }
    fresh->profiler = before;
    advice_log(fresh, control_dialect());
    return GE_PROF_OK;
}

static ge_prof_result apply(struct config *fresh)
{
    bool was_on = session_config()->profiler->on;
    ge_prof_result result = reload(fresh);
    bool on = session_config()->profiler->on;
    if (on && !was_on)
        start(BY_SWITCH);
    else if (was_on && !on && watch.ends_ns)
        session_hand_to(session_wanted_by() ? BY_ORDER : BY_NOBODY);
    else if (was_on && !on)
        session_stop();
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
    if (session_wanted_by() != BY_ORDER)
        return strdup("it was recording already, and goes on");
    return status_copy(STATUS_TROUBLE);
}

static void answer(bool finished)
{
    capture_find_folder();
    watch.recorded |= control_view().recording;
    char *reason = copy_reason();
    if (finished) {
        if (session_wanted_by() == BY_ORDER)
            session_stop();
        watch.ends_ns = 0;
    }
    char *folder = watch.recorded ? status_copy(STATUS_OUTPUT) : NULL;
    struct buffer members = {0};
    buffer_add_member(&members, "request", watch.order.text);
    buffer_format(&members, ",\"finished\":%s,\"recorded\":%s", finished ? "true" : "false",
                  watch.recorded ? "true" : "false");
    buffer_add_member(&members, "folder", folder);
    buffer_add_member(&members, "reason", reason);
    loads_journal_other("answer", clock_now(), &members);
    free(folder);
    free(reason);
}

void watch_end(void)
{
    if (watch.ends_ns)
        answer(true);
}

static void take_up(const struct order *order)
{
    watch_end();
    watch.order = order->id;
    if (control_view().owner == OWNER_NONE)
        start(BY_ORDER);
    watch.ends_ns = clock_raw_ns() + order->length_ns;
    watch.recorded = false;
    answer(false);
}

/* The file is opened only if it is new, since every open takes a low descriptor for a moment. */
static void follow_orders(const struct config *config, bool (*take_session)(void))
{
    char path[PATH_MAX + sizeof ORDER_NAME];
    (void)snprintf(path, sizeof path, "%s/" ORDER_NAME, config_journal_folder(config));
    struct signature now = signature_of(path);
    struct order order;
    if (!now.size || same(&now, &watch.order_file) || !order_read(path, &order))
        return;
    if (now.changed_ns < clock_wall_ns() - CLOCK_SLACK_NS)
        watch.order_file = now;
    if (order.length_ns && strcmp(order.id.text, watch.order.text) != 0 && take_session()) {
        take_up(&order);
        lock_release(&session_lock);
    }
}

void watch_look(bool (*take_session)(void))
{
    const struct config *config = session_config();
    if (!config->options->watch)
        return;
    watch.recorded |= control_view().recording;
    if (watch.ends_ns && clock_raw_ns() >= watch.ends_ns && take_session()) {
        watch_end();
        lock_release(&session_lock);
    }
    follow_config(config, take_session);
    follow_orders(config, take_session);
}

uint64_t watch_time_to_next(uint64_t longest_ns)
{
    uint64_t now = clock_raw_ns();
    if (!watch.ends_ns || watch.ends_ns > now + longest_ns)
        return longest_ns;
    return watch.ends_ns > now ? watch.ends_ns - now : 0;
}
