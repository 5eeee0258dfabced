#include "recorder/folder/inventory.h"

#include "core/base/arrays.h"
#include "core/base/clocks.h"
#include "posix/files.h"
#include "posix/shared_file.h"
#include "recorder/folder/claim.h"
#include "recorder/monitor/label.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER "ge_prof.json"
/* Release 0.2's totals are left alone, since the archive cannot take them in. */
#define PROCESS_FILE                                                                               \
    "ge_prof_+([0-9])_+([A-Z])@(?(.old).jsonl|.+([0-9]).@(totals?(~)|+([0-9]).@(minutes|ndjson)))"
#define UNLOCKED_YET_NS (60 * NS_PER_S)
#define UNSEEN_RING_NS (7 * 24 * 3600 * NS_PER_S)

/* A capture, its parts, and their data: the folders and the files that a collector makes in each.
 */
static const struct {
    const char *folders, *files;
} LEVELS[] = {
    {"@(host|device_+([0-9]))", CLAIM_NAME "?(~)"},
    {"data", "@(@(info.json|start_info|end_info|@(host|dev)_start.log)?(.+([0-9]))|sample.json|"
             "incompatible_features.json|" LEDGER ")?(.done)"},
    {"", "*.slice_+([0-9])?(.done)"},
};

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static void count(struct inventory_item *item, const struct stat *status)
{
    uint64_t modified_ns = clock_ns_of(status->st_mtim), blocks = (uint64_t)status->st_blocks * 512;
    bool is_file = S_ISREG(status->st_mode);
    item->size +=
        is_file && (uint64_t)status->st_size > blocks ? (uint64_t)status->st_size : blocks;
    if (is_file && modified_ns > item->modified_ns)
        item->modified_ns = modified_ns;
}

/* What shows a capture to be ours goes last, so that a deletion which is cut short is taken up. */
enum action { MEASURE, DELETE_DATA, DELETE_PROOF };

static int remove_entry(int folder, const char *name, int flags)
{
    bool is_done = unlinkat(folder, name, flags) == 0 || errno == ENOENT || errno == ENOTEMPTY;
    return is_done ? 0 : errno;
}

/* NOLINTNEXTLINE(misc-no-recursion): LEVELS bounds it */
static int walk(int parent, const char *name, size_t level, enum action action,
                struct inventory_item *sum)
{
    int error = 0;
    DIR *listing = descriptor_list(parent, name, O_NOFOLLOW);
    for (struct dirent *entry; listing && !error && (entry = readdir(listing));) {
        struct stat status;
        const char *inner = entry->d_name;
        if (fstatat(dirfd(listing), inner, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && matches(LEVELS[level].folders, inner))
            error = walk(dirfd(listing), inner, level + 1, action, sum);
        else if (!S_ISREG(status.st_mode) || !matches(LEVELS[level].files, inner))
            continue;
        else if (action == DELETE_PROOF || (action && level && strcmp(inner, LEDGER) != 0))
            error = remove_entry(dirfd(listing), inner, 0);
        count(sum, &status);
    }
    if (listing)
        closedir(listing);
    return error || action != DELETE_PROOF ? error : remove_entry(parent, name, AT_REMOVEDIR);
}

static bool is_capture(const struct inventory_item *item)
{
    return strncmp(item->name, "PROF_", strlen("PROF_")) == 0;
}

struct path {
    char text[sizeof((struct inventory_item *)0)->name + 32];
};

static struct path inside(const struct inventory_item *item, const char *name)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", item->name, name);
    return path;
}

static bool has(int folder, const struct inventory_item *capture, const char *name)
{
    struct stat status;
    return fstatat(folder, inside(capture, name).text, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Any other is a copy that a person has named. */
static bool has_collectors_name(const char *name)
{
    return strlen(name) == strlen("PROF_000001_20261225110712044_00004211KQZHWPDA") &&
           matches("PROF_+([0-9])_+([0-9])_*([0-9])+([A-Z])", name);
}

bool inventory_measure(int folder, struct inventory_item *item)
{
    struct stat status;
    bool capture = is_capture(item);
    if (!(capture ? has_collectors_name(item->name) : matches(PROCESS_FILE, item->name)) ||
        fstatat(folder, item->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    count(item, &status);
    if (!capture)
        return S_ISREG(status.st_mode);
    return S_ISDIR(status.st_mode) &&
           (has(folder, item, CLAIM_NAME) || has(folder, item, "host/" LEDGER)) &&
           walk(folder, item->name, 0, MEASURE, item) == 0;
}

enum lock { ABSENT, FREE, HELD };

/* A ring has a flock, and the rest have locks that can be tested. In doubt, it is held. */
static enum lock lock_on(int folder, const char *name, bool is_ring)
{
    struct descriptor file;
    struct flock lock = {.l_type = F_WRLCK};
    int fd = descriptor_open(&file, folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT ? ABSENT : HELD;
    bool is_free = is_ring ? flock(fd, LOCK_SH | LOCK_NB) == 0
                           : fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
    descriptor_close(&file);
    return is_free ? FREE : HELD;
}

static bool is_younger(const struct inventory_item *item, uint64_t age_ns)
{
    return item->modified_ns + age_ns > clock_wall_ns();
}

static bool capture_is_live(int folder, const struct inventory_item *capture)
{
    enum lock claim = lock_on(folder, inside(capture, CLAIM_NAME).text, false);
    char ledger[512], ring[96] = SHM_FOLDER;
    bool has_ledger =
        file_read_start(folder, inside(capture, "host/" LEDGER).text, ledger, sizeof ledger);
    if (claim == HELD || (!has_ledger && claim == FREE))
        return claim == HELD;
    if (strstr(ledger, "\"closed\"") || strstr(ledger, "\"rescued\""))
        return false;
    const char *name = strstr(ledger, "ge_prof_ring_");
    bool is_named = name && sscanf(name, "%63[a-zA-Z0-9_]", ring + strlen(ring)) == 1;
    enum lock writer = is_named ? lock_on(AT_FDCWD, ring, true) : ABSENT;
    /* With neither to go by, it may be another container's, which has no "folder_limit". */
    return writer == HELD ||
           (writer == ABSENT && claim == ABSENT && is_younger(capture, UNSEEN_RING_NS));
}

bool inventory_is_live(int folder, const struct inventory_item *item)
{
    if (is_capture(item))
        return capture_is_live(folder, item);
    struct path journal;
    (void)snprintf(journal.text, sizeof journal.text, "%.*s.jsonl", (int)strcspn(item->name, "."),
                   item->name);
    /* Its live state, until that has been rescued. */
    char live[sizeof journal.text + 32];
    (void)snprintf(live, sizeof live, SHM_FOLDER LIVE_PREFIX "%.*s",
                   (int)(strcspn(item->name, ".") - strlen("ge_prof_")),
                   item->name + strlen("ge_prof_"));
    return lock_on(folder, journal.text, false) == HELD || access(live, F_OK) == 0 ||
           (!item->size && is_younger(item, UNLOCKED_YET_NS));
}

int inventory_delete(int folder, const struct inventory_item *item)
{
    struct inventory_item unused = {0};
    if (!is_capture(item))
        return remove_entry(folder, item->name, 0);
    int error = walk(folder, item->name, 0, DELETE_DATA, &unused);
    return error ? error : walk(folder, item->name, 0, DELETE_PROOF, &unused);
}
