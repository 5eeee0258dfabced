#include "recorder/monitor/archive.h"

#include "core/base/clocks.h"
#include "posix/files.h"
#include "recorder/monitor/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARCHIVE_NAME "ge_prof_pruned.totals"

/* It names the latest that it holds, for a reader or a pruner that still has them in view. */
enum { MAX_NAMES = 256, MAX_FILE_SIZE = 64 << 20 };

/* The next record of that type from *at on, if it has at least `least` bytes; or NULL at the end.
 */
static const void *next(const struct buffer *file, size_t *at, uint16_t type, size_t least)
{
    while (file->size - *at >= sizeof(RecordHead)) {
        const RecordHead *head = (const RecordHead *)(file->data + *at);
        if (head->magic != RECORD_MAGIC || head->size < sizeof *head ||
            head->size > file->size - *at)
            return NULL;
        *at += head->size;
        if (head->type == type && head->size >= least)
            return head;
    }
    return NULL;
}

static const CountsRecord *next_counts(const struct buffer *file, size_t *at)
{
    for (const CountsRecord *one; (one = next(file, at, RECORD_COUNTS, sizeof *one));) {
        size_t buckets = (size_t)__builtin_popcountll(one->octaves) * HISTOGRAM_PER_OCTAVE;
        if (one->width <= sizeof(uint64_t) &&
            one->head.size == sizeof *one + one->name_size + one->path_size + buckets * one->width)
            return one;
    }
    return NULL;
}

/* The same series in that file, or NULL. A model with a path is one however its file changes. */
static const CountsRecord *find(const struct buffer *file, const CountsRecord *wanted)
{
    size_t at = 0;
    for (const CountsRecord *one; (one = next_counts(file, &at));)
        if (one->kind == wanted->kind && one->name_size == wanted->name_size &&
            one->path_size == wanted->path_size &&
            (one->path_size || one->digest == wanted->digest) &&
            memcmp(one + 1, wanted + 1, (size_t)one->name_size + one->path_size) == 0)
            return one;
    return NULL;
}

static void add_buckets(uint64_t buckets[BUCKETS], const CountsRecord *counts)
{
    const char *at = (const char *)(counts + 1) + counts->name_size + counts->path_size;
    for (unsigned i = 0; i < BUCKETS; i++)
        if (counts->octaves >> i / HISTOGRAM_PER_OCTAVE & 1) {
            uint64_t count = 0;
            memcpy(&count, at, counts->width);
            at += counts->width;
            buckets[i] += count;
        }
}

/* Either may be NULL. */
static void add_sum(struct buffer *out, const CountsRecord *old, const CountsRecord *fresh,
                    bool has_lost_work)
{
    uint64_t buckets[BUCKETS] = {0};
    const CountsRecord *named = old ? old : fresh;
    CountsRecord sum = *named;
    if (old && fresh) {
        if (fresh->first_ns < sum.first_ns) {
            sum.first_ns = fresh->first_ns;
            sum.digest = fresh->digest;
        }
        sum.count += fresh->count;
        sum.failed += fresh->failed;
        sum.timed |= fresh->timed;
        sum.total_ns += fresh->total_ns;
        sum.max_ns = fresh->max_ns > sum.max_ns ? fresh->max_ns : sum.max_ns;
        add_buckets(buckets, fresh);
    }
    add_buckets(buckets, named);
    uint32_t died = fresh && has_lost_work ? fresh->in_flight : 0;
    sum.count += died;
    sum.failed += died;
    sum.in_flight = 0;
    const char *name = (const char *)(named + 1);
    writer_add_counts(out, sum, name, name + sum.name_size, buckets);
}

static StateRecord state_of(const struct buffer *file)
{
    const StateRecord *state = next(file, &(size_t){0}, RECORD_STATE, sizeof *state);
    return state ? *state : (StateRecord){.flags = STATE_IS_CLOSED, .time_ns = clock_wall_ns()};
}

static bool has_work_in_flight(const struct buffer *totals)
{
    const WorkRecord *first = next(totals, &(size_t){0}, RECORD_WORK, sizeof *first);
    return first && first->flags & WORK_IS_OPEN;
}

void archive_merge(const struct buffer *archive, const struct buffer *totals, const char *name,
                   struct buffer *out)
{
    if (memmem(buffer_text(archive), archive->size, name, strlen(name)))
        return;
    StateRecord sum = state_of(archive), state = state_of(totals);
    bool has_died = !(state.flags & STATE_IS_CLOSED);
    sum.failed_loads += state.failed_loads;
    sum.dropped += state.dropped;
    sum.deaths += has_died && (!(state.flags & STATE_IS_POOLS) || has_work_in_flight(totals));
    bool has_lost_work = has_died || state.flags & STATE_HAS_EXITED;
    writer_end(out, writer_begin(out, RECORD_STATE, &sum, sizeof sum));
    size_t begun = writer_begin(out, RECORD_PRUNED, &(RecordHead){0}, sizeof(RecordHead)), at = 0;
    buffer_add_text(out, name);
    writer_end(out, begun);
    const RecordHead *earlier;
    for (int count = 1; count < MAX_NAMES && (earlier = next(archive, &at, RECORD_PRUNED, 0));
         count++)
        buffer_add(out, earlier, earlier->size);
    const CountsRecord *one;
    for (at = 0; (one = next_counts(archive, &at));)
        add_sum(out, one, find(totals, one), has_lost_work);
    for (at = 0; (one = next_counts(totals, &at));)
        if (!find(archive, one))
            add_sum(out, NULL, one, has_lost_work);
}

/* Returns 0 or an errno value. */
static int read_file(int folder, const char *name, struct buffer *bytes)
{
    struct descriptor file;
    char chunk[8192];
    int fd = descriptor_open(&file, folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    ssize_t got = -1;
    while (fd >= 0 && bytes->size < MAX_FILE_SIZE && (got = read(fd, chunk, sizeof chunk)) > 0)
        buffer_add(bytes, chunk, (size_t)got);
    int error = got < 0 ? errno : bytes->failed ? ENOMEM : 0;
    descriptor_close(&file);
    return error;
}

int archive_add(int folder, const char *name)
{
    struct buffer archive = {0}, totals = {0}, out = {0};
    int error = read_file(folder, ARCHIVE_NAME, &archive);
    if ((!error || error == ENOENT) && !(error = read_file(folder, name, &totals)))
        archive_merge(&archive, &totals, name, &out);
    if (out.size || out.failed)
        error = out.failed ? ENOMEM : file_replace(folder, ARCHIVE_NAME, out.data, out.size);
    buffer_free(&archive);
    buffer_free(&totals);
    buffer_free(&out);
    return error == ENOENT ? 0 : error; /* another process has just pruned it */
}

uint64_t archive_size(const char *folder)
{
    char path[PATH_MAX + sizeof ARCHIVE_NAME];
    struct stat status;
    (void)snprintf(path, sizeof path, "%s/" ARCHIVE_NAME, folder);
    return lstat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}
