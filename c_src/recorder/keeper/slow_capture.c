#include "recorder/keeper/slow_capture.h"

#include "core/base/clocks.h"
#include "core/capture.h"
#include "core/control.h"
#include "core/session.h"
#include "core/status.h"
#include "posix/files.h"
#include "recorder/keeper/history.h"
#include "recorder/keeper/watch.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/slowdown.h"
#include "recorder/options.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LENGTH_NS (3 * NS_PER_S)
#define LOOK_PAUSE_NS (900 * NS_PER_MS) /* a second, with the keeper's turn */
enum { FIRST_PAUSE_S = 60, LONGEST_PAUSE_S = 3600 };

static struct {
    uint64_t next_look_ns;
    _Atomic uint64_t ends_ns; /* 0 unless one is under way */
} slow;

/* The workers of a folder share one file for each device. It has when that was last captured, on
 * the wall clock, and the pause that then began. */
static bool take_turn_on(const char *device)
{
    char path[PATH_MAX + 64], text[48] = "", *rest;
    (void)snprintf(path, sizeof path, "%s/ge_prof_slow_%s.turn",
                   config_journal_folder(session_config()), device);
    struct descriptor file;
    int fd = descriptor_open(&file, AT_FDCWD, path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
    bool is_locked = fd >= 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    bool is_ours =
        (is_locked || (fd >= 0 && errno != EAGAIN)) && pread(fd, text, sizeof text - 1, 0) >= 0;
    uint64_t now = clock_wall_ns() / NS_PER_S, age = now - strtoull(text, &rest, 10);
    uint64_t pause = strtoull(rest, NULL, 10);
    is_ours &= age >= pause || age > LONGEST_PAUSE_S;
    pause = age - pause > LONGEST_PAUSE_S || !pause ? FIRST_PAUSE_S
            : 2 * pause < LONGEST_PAUSE_S           ? 2 * pause
                                                    : LONGEST_PAUSE_S;
    int size = snprintf(text, sizeof text, "%20" PRIu64 " %20" PRIu64 "\n", now, pause);
    is_ours = is_ours && file_write_at(fd, 0, text, (size_t)size) == 0;
    descriptor_close(&file);
    return is_ours;
}

static bool take_turn(void)
{
    struct device open[MSPROF_MAX_DEVICES];
    unsigned count = devices_list(open);
    bool is_ours = count || take_turn_on("host");
    for (unsigned i = 0; i < count && is_ours; i++) {
        char number[16];
        (void)snprintf(number, sizeof number, "%u", open[i].driver_id);
        is_ours = take_turn_on(number);
    }
    return is_ours;
}

static void journal_why(const struct slowdown *why)
{
    char *folder = status_copy(STATUS_OUTPUT);
    struct buffer members = {0};
    buffer_add_member(&members, "kind", why->is_route ? "request" : "execution");
    buffer_add_member(&members, "name", why->name);
    buffer_add_member(&members, "folder", folder);
    buffer_format(&members,
                  ",\"usual_ns\":%" PRIu64 ",\"late_ns\":%" PRIu64 ",\"count\":%" PRIu64
                  ",\"late\":%" PRIu64,
                  why->usual_ns, why->late_ns, why->count, why->late);
    loads_journal_other("slow_capture", clock_now(), &members);
    free(folder);
}

static void begin(const struct slowdown *why)
{
    struct control_view view = control_view();
    if (view.recording || view.owner != OWNER_NONE || session_wanted_by() ||
        session_config()->attach || capture_launcher_reason() || history_is_held() || !take_turn())
        return;
    if (session_start(BY_ORDER) != GE_PROF_OK) {
        status_warn("\"capture_when_slow\" cannot take a capture: %s", ge_prof_error_message());
    } else if (control_view().owner != OWNER_SELF) {
        session_stop();
    } else {
        slow.ends_ns = clock_raw_ns() + LENGTH_NS;
        notable_want_samples();
        journal_why(why);
    }
}

/* The program, its switch or an order may have taken it over. */
void slow_capture_end(void)
{
    if (atomic_exchange(&slow.ends_ns, 0) && session_wanted_by() == BY_ORDER && !watch_has_order())
        session_stop();
}

void slow_capture_tend(bool (*take_session)(void))
{
    uint64_t now_ns = clock_raw_ns(), ends_ns = slow.ends_ns;
    struct slowdown why;
    if (ends_ns && now_ns >= ends_ns && take_session()) {
        slow_capture_end();
        lock_release(&session_lock);
    }
    if (!session_config()->options->capture_when_slow || now_ns < slow.next_look_ns)
        return;
    slow.next_look_ns = now_ns + LOOK_PAUSE_NS;
    if (slowdown_look(&why) && take_session()) {
        begin(&why);
        lock_release(&session_lock);
    }
}

void slow_capture_forget(void)
{
    slow.ends_ns = 0;
    slowdown_forget();
}
