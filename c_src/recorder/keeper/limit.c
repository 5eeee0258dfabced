#include "recorder/keeper/limit.h"

#include "core/base/clocks.h"
#include "core/session.h"
#include "core/status.h"
#include "recorder/folder/prune.h"
#include "recorder/keeper/monitoring.h"
#include "recorder/monitor/archive.h"
#include "recorder/options.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LEAST_PAUSE_NS NS_PER_S
#define MOST_PAUSE_NS (30 * NS_PER_S)
enum { PAUSE_PER_WORK = 2000 }; /* so that a large folder takes no more CPU than a small one */

static uint64_t next_ns;

static void enforce(const char *capture, const char *journal)
{
    const struct config *config = session_config();
    if (!config->options->folder_limit)
        return;
    monitoring_rescue(); /* first, or a dead worker's last second would miss the archive */
    uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_done = prune(&(struct pruning){config->profiler->output,
                                           config_journal_folder(config),
                                           config->options->folder_limit,
                                           {capture, journal},
                                           archive_add,
                                           archive_size(config_journal_folder(config))});
    uint64_t pause_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * PAUSE_PER_WORK;
    pause_ns = pause_ns < LEAST_PAUSE_NS ? LEAST_PAUSE_NS : pause_ns;
    next_ns = clock_raw_ns() + (!is_done ? 0 : pause_ns < MOST_PAUSE_NS ? pause_ns : MOST_PAUSE_NS);
}

void limit_begin(void)
{
    enforce(NULL, NULL);
}

static void touch_journal(void)
{
    static uint64_t touched_ns;
    if (!session_config()->options->folder_limit || clock_raw_ns() < touched_ns + PRUNE_TOUCH_NS)
        return;
    touched_ns = clock_raw_ns();
    char *journal = status_copy(STATUS_JOURNAL);
    if (journal)
        utimensat(AT_FDCWD, journal, NULL, AT_SYMLINK_NOFOLLOW);
    free(journal);
}

void limit_tend(void)
{
    touch_journal();
    if (clock_raw_ns() >= next_ns)
        enforce(NULL, NULL);
}

void limit_end(void)
{
    char *capture = status_copy(STATUS_OUTPUT), *journal = status_copy(STATUS_JOURNAL);
    if (session_is_initialised())
        enforce(capture, journal);
    free(capture);
    free(journal);
}
