#include "recorder/monitor/rescue.h"

#include "core/status.h"
#include "posix/files.h"
#include "posix/shared_file.h"
#include "private.h"
#include "recorder/monitor/live.h"
#include "recorder/monitor/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool has(int folder, const char *stem, size_t length, const char *ending)
{
    char name[sizeof((LiveLabel *)0)->stem + 16];
    (void)snprintf(name, sizeof name, "%.*s%s", (int)length, stem, ending);
    return faccessat(folder, name, F_OK, 0) == 0;
}

/* Where its files have been pruned or deleted, new totals would count again what has gone. */
static enum rescue write_totals(int folder, const struct live *live)
{
    const char *stem = live->label.stem;
    if (!has(folder, stem, strlen(stem), ".totals") &&
        (live->facts.written_ns || !has(folder, stem, strcspn(stem, "."), ".jsonl")))
        return RESCUE_LATER; /* or this is another container's folder of that name */
    struct buffer totals = {0};
    char name[sizeof live->label.stem + 16];
    (void)snprintf(name, sizeof name, "%s.totals", stem);
    snapshot_totals(live, 0, STATE_IS_EXACT, &totals);
    bool is_done = !totals.failed && file_replace(folder, name, totals.data, totals.size) == 0;
    buffer_free(&totals);
    return is_done ? RESCUE_DONE : RESCUE_DISK_REFUSES;
}

static enum rescue rescue(const struct shared_file *orphan)
{
    struct live *live = orphan->memory;
    const LiveLabel *label = &live->label;
    if (!live_check(live, orphan->room))
        return RESCUE_NOT_KNOWN;
    if (label->frozen_ns || !memchr(label->folder, '\0', sizeof label->folder) ||
        !memchr(label->stem, '\0', sizeof label->stem) || strchr(label->stem, '/'))
        return RESCUE_DONE;
    struct descriptor opened;
    int folder = descriptor_open(&opened, AT_FDCWD, label->folder, O_RDONLY | O_DIRECTORY);
    enum rescue outcome = folder < 0 ? RESCUE_LATER : write_totals(folder, live);
    descriptor_close(&opened);
    return outcome;
}

void rescue_live_states(void)
{
    if (shared_file_each_orphan(LIVE_PREFIX, rescue))
        status_warn("the counts of some workers that have ended are lost, since their folder's "
                    "disk is full or failing");
}

char *ge_prof_private_live_totals(void *copy, size_t *size, uint64_t now_ns)
{
    struct live *live = copy;
    struct buffer totals = {0};
    if (!live_check(live, *size))
        return NULL;
    snapshot_totals(live, now_ns ? now_ns - live->facts.to_wall_ns : 0, STATE_IS_EXACT, &totals);
    *size = totals.size;
    return buffer_take(&totals);
}
