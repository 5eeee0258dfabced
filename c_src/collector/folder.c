#include "collector/folder.h"

#include "core/base/arrays.h"
#include "core/base/buffer.h"
#include "core/base/clocks.h"
#include "core/base/locks.h"
#include "posix/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    NAME_LETTERS = 8,
    NAME_TRIES = 100,
    NAME_SIZE = 64,
    HOST_DEVICE_ID = 64,
    NOMINAL_CHIP = 5, /* the analyser needs one, and for this one it reads every host record */
    DRIVER_VERSION = 467992, /* from 467473 on, the analyser exports a whole run at once */
};

static int make_named(struct folder *folder, const char *output)
{
    static unsigned counter; /* under the life-cycle lock */
    uint64_t now = clock_wall_ns();
    time_t seconds = (time_t)(now / NS_PER_S);
    struct tm local;
    char stamp[NAME_SIZE] = "", letters[NAME_LETTERS + 1];
    bool has_lock = libc_enter();
    if (localtime_r(&seconds, &local))
        (void)strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", &local);
    libc_leave(&has_lock);
    random_letters(letters, NAME_LETTERS);
    int length = snprintf(folder->path, sizeof folder->path, "%s/PROF_%06u_%s%03u_%08d%s", output,
                          ++counter % 1000000, stamp, (unsigned)(now / NS_PER_MS % 1000),
                          (int)getpid(), letters);
    if ((size_t)length >= sizeof folder->path)
        return ENAMETOOLONG;
    return mkdir(folder->path, FOLDER_MODE) == 0 ? 0 : errno;
}

int folder_fd(struct folder *folder)
{
    int fd = descriptor_get(&folder->descriptor);
    return fd >= 0 ? fd
                   : descriptor_open(&folder->descriptor, AT_FDCWD, folder->path,
                                     O_RDONLY | O_DIRECTORY);
}

int folder_create(struct folder *folder, const char *output)
{
    folder->descriptor = (struct descriptor){0};
    int error = folder_prepare(output, &folder->parents_made);
    if (error)
        return error;
    error = EEXIST;
    for (int tries = 0; error == EEXIST && tries < NAME_TRIES; tries++)
        error = make_named(folder, output);
    if (error) {
        folder_unmake(output, folder->parents_made);
        return error;
    }
    if (folder_fd(folder) >= 0)
        return 0;
    error = errno;
    folder_discard(folder);
    return error;
}

void folder_close(struct folder *folder)
{
    descriptor_close(&folder->descriptor);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    return remove(path);
}

void folder_discard(struct folder *folder)
{
    folder_close(folder);
    if (rmdir(folder->path) != 0)
        nftw(folder->path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    *strrchr(folder->path, '/') = '\0';
    folder_unmake(folder->path, folder->parents_made);
}

/* A device's files carry its number, apart from sample.json. */
static void name_in_part(char out[NAME_SIZE], int device, const char *name, bool numbered)
{
    if (device == FOLDER_HOST)
        (void)snprintf(out, NAME_SIZE, "host/%s", name);
    else if (numbered)
        (void)snprintf(out, NAME_SIZE, "device_%d/%s.%d", device, name, device);
    else
        (void)snprintf(out, NAME_SIZE, "device_%d/%s", device, name);
}

/* Frees `text`. */
static int save(struct folder *folder, int device, const char *name, struct buffer text)
{
    char path[NAME_SIZE];
    name_in_part(path, device, name, strcmp(name, "sample.json") != 0);
    int error = text.failed ? ENOMEM : file_save(folder_fd(folder), path, text.data, text.size);
    buffer_free(&text);
    return error;
}

/* Not with %f, whose decimal point follows the host's locale. */
static void add_mhz(struct buffer *text, double mhz)
{
    uint64_t hz = (uint64_t)(mhz * 1e6) + ((uint64_t)(mhz * 2e6) & 1);
    if (hz)
        buffer_format(text, "%" PRIu64 ".%06" PRIu64, hz / 1000000, hz % 1000000);
}

/* An empty Frequency says that host stamps are nanoseconds. The file must be one line. */
static struct buffer info_text(const struct folder_part *part)
{
    struct utsname system = {0};
    uname(&system);
    struct buffer text = {0};
    buffer_format(
        &text,
        "{\"version\":\"1.0\",\"platform_version\":\"%u\",\"drvVersion\":%d,\"netCard\":[],"
        "\"memoryTotal\":%ld,\"pid\":\"%d\",\"CPU\":[{\"Id\":0,\"Frequency\":\"",
        part->chip ? part->chip : NOMINAL_CHIP, DRIVER_VERSION,
        sysconf(_SC_PHYS_PAGES) * (sysconf(_SC_PAGESIZE) / 1024), (int)getpid());
    add_mhz(&text, part->host_mhz);
    buffer_add_text(&text, "\"}],\"DeviceInfo\":[");
    if (part->device != FOLDER_HOST) {
        buffer_format(&text,
                      "{\"aic_frequency\":\"%u\",\"aiv_frequency\":\"%u\",\"ai_core_num\":%u,"
                      "\"aiv_num\":%u,\"hwts_frequency\":\"",
                      part->core_mhz, part->core_mhz, part->cube_cores, part->vector_cores);
        add_mhz(&text, part->device_mhz);
        buffer_add_text(&text, "\"}");
    }
    buffer_add_text(&text, "]");
    buffer_add_member(&text, "pid_name", program_invocation_short_name);
    buffer_add_member(&text, "hostname", system.nodename);
    buffer_add_member(&text, "hwtype", system.machine);
    if (part->device == FOLDER_HOST)
        buffer_add_text(&text, ",\"devices\":\"\"}");
    else
        buffer_format(&text, ",\"devices\":\"%d\"}", part->device);
    return text;
}

/* The analyser's C++ path needs these keys, though nothing is sampled. */
static struct buffer sample_text(const struct folder_part *part)
{
    static const char *const blank[] = {
        "llc_profiling",
        "ai_core_profiling",
        "ai_core_profiling_mode",
        "ai_core_metrics",
        "ai_core_profiling_events",
        "aiv_profiling",
        "aiv_profiling_mode",
        "aiv_metrics",
        "aiv_profiling_events",
    };
    struct buffer text = {0};
    buffer_format(&text,
                  "{\"devices\":\"%d\",\"aicore_sampling_interval\":10,"
                  "\"aiv_sampling_interval\":10",
                  part->device == FOLDER_HOST ? HOST_DEVICE_ID : part->device);
    buffer_add_member(&text, "prof_level", part->is_l0 ? "level0" : "level1");
    for (size_t i = 0; i < COUNT(blank); i++)
        buffer_add_member(&text, blank[i], "");
    buffer_add_text(&text, "}");
    return text;
}

static struct buffer instant_text(const char *set, const char *unset)
{
    /* Wall time is stored in whole microseconds: take the remainder off the other clock too. */
    uint64_t wall = clock_wall_ns(), raw = clock_raw_ns() - wall % NS_PER_US;
    struct buffer text = {0};
    buffer_format(&text,
                  "{\"collectionTime%s\":\"%" PRIu64 "\",\"collectionTime%s\":\"\","
                  "\"clockMonotonicRaw\":\"%" PRIu64 "\"}",
                  set, (uint64_t)(wall / NS_PER_US), unset, raw);
    return text;
}

static struct buffer anchor_text(const struct folder_part *part)
{
    struct buffer text = {0};
    if (part->device == FOLDER_HOST)
        buffer_add_text(&text, "[Host]\n");
    else
        buffer_format(&text, "[Device%d]\n", part->device);
    buffer_format(&text, "clock_monotonic_raw: %" PRIu64 "\ncntvct: %" PRIu64 "\ncntvct_diff: 0\n",
                  part->raw_ns, part->host_ticks);
    return text;
}

int folder_begin_part(struct folder *folder, const struct folder_part *part)
{
    static const char *const subfolders[] = {"", "data"};
    for (int i = 0; i < 2; i++) {
        char path[NAME_SIZE];
        name_in_part(path, part->device, subfolders[i], false);
        if (mkdirat(folder_fd(folder), path, FOLDER_MODE) != 0 && errno != EEXIST)
            return errno;
    }
    int error = save(folder, part->device, "start_info", instant_text("Begin", "End"));
    if (!error)
        error = save(folder, part->device, "host_start.log", anchor_text(part));
    if (!error)
        error = save(folder, part->device, "sample.json", sample_text(part));
    if (!error && part->device != FOLDER_HOST) {
        struct buffer text = {0};
        buffer_format(&text, "clock_monotonic_raw: %" PRIu64 "\ncntvct: %" PRIu64 "\n",
                      part->device_ns, part->device_ticks);
        error = save(folder, part->device, "dev_start.log", text);
    }
    return error ? error : folder_rewrite_info(folder, part);
}

int folder_rewrite_info(struct folder *folder, const struct folder_part *part)
{
    return save(folder, part->device, "info.json", info_text(part));
}

int folder_end_part(struct folder *folder, int device)
{
    return save(folder, device, "end_info", instant_text("End", "Begin"));
}
