#include "recorder/folder/inventory.h"

#include "core/base/arrays.h"
#include "core/base/clocks.h"
#include "posix/files.h"
#include "recorder/folder/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER "ge_prof.json"
#define PROCESS_FILE                                                                               \
    "ge_prof_+([0-9])_+([A-Z])@(?(.old).jsonl|.+([0-9]).@(totals.json?(~)|+([0-9]).ndjson))"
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

static void count(struct holding *holding, const struct stat *status)
{
    uint64_t modified_ns = clock_ns_of(status->st_mtim), blocks = (uint64_t)status->st_blocks * 512;
    bool is_file = S_ISREG(status->st_mode);
    holding->size +=
        is_file && (uint64_t)status->st_size > blocks ? (uint64_t)status->st_size : blocks;
    if (is_file && modified_ns > holding->modified_ns)
        holding->modified_ns = modified_ns;
}

/* What shows a capture to be ours goes last, so that a deletion which is cut short is taken up. */
enum action { MEASURE, DELETE_DATA, DELETE_PROOF };

static int remove_entry(int folder, const char *name, int flags)
{
    bool is_done = unlinkat(folder, name, flags) == 0 || errno == ENOENT || errno == ENOTEMPTY;
    return is_done ? 0 : errno;
}

/* NOLINTNEXTLINE(misc-no-recursion): LEVELS bounds it */
static int walk(int parent, const char *name, size_t level, enum action action, struct holding *sum)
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

static bool is_capture(const struct holding *holding)
{
    return strncmp(holding->name, "PROF_", strlen("PROF_")) == 0;
}

struct path {
    char text[sizeof((struct holding *)0)->name + 32];
};

static struct path inside(const struct holding *holding, const char *name)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", holding->name, name);
    return path;
}

static bool has(int folder, const struct holding *capture, const char *name)
{
    struct stat status;
    return fstatat(folder, inside(capture, name).text, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool holding_measure(int folder, struct holding *holding)
{
    struct stat status;
    bool capture = is_capture(holding);
    if ((!capture && !matches(PROCESS_FILE, holding->name)) ||
        fstatat(folder, holding->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    count(holding, &status);
    if (!capture)
        return S_ISREG(status.st_mode);
    return S_ISDIR(status.st_mode) &&
           (has(folder, holding, CLAIM_NAME) || has(folder, holding, "host/" LEDGER)) &&
           walk(folder, holding->name, 0, MEASURE, holding) == 0;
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

static bool is_younger(const struct holding *holding, uint64_t age_ns)
{
    return holding->modified_ns + age_ns > clock_wall_ns();
}

static bool capture_is_live(int folder, const struct holding *capture)
{
    enum lock claim = lock_on(folder, inside(capture, CLAIM_NAME).text, false);
    char ledger[512], ring[96] = "/dev/shm/";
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

bool holding_is_live(int folder, const struct holding *holding)
{
    if (is_capture(holding))
        return capture_is_live(folder, holding);
    struct path journal;
    (void)snprintf(journal.text, sizeof journal.text, "%.*s.jsonl",
                   (int)strcspn(holding->name, "."), holding->name);
    return lock_on(folder, journal.text, false) == HELD ||
           (!holding->size && is_younger(holding, UNLOCKED_YET_NS));
}

int holding_delete(int folder, const struct holding *holding)
{
    struct holding unused = {0};
    if (!is_capture(holding))
        return remove_entry(folder, holding->name, 0);
    int error = walk(folder, holding->name, 0, DELETE_DATA, &unused);
    return error ? error : walk(folder, holding->name, 0, DELETE_PROOF, &unused);
}
