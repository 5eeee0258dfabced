#include "recorder/monitor/archive.h"

#include "core/base/json.h"
#include "posix/files.h"
#include "recorder/monitor/series.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARCHIVE_NAME "ge_prof_pruned_totals.json"

/* It names the latest that it holds, for a reader or a pruner that still has them in view. */
enum { MAX_NAMES = 256, MAX_FILE_SIZE = 64 << 20 };

struct sum {
    struct series_table *table;
    uint64_t failed_loads, dropped;
};

/* A missing member is an empty token, which reads as 0 and as no text. */
static struct json_token member(struct json_token object, const char *name)
{
    struct json_token key, value;
    size_t size = strlen(name);
    for (struct json_lexer in = json_enter(object);
         object.kind == JSON_OBJECT && json_next(&in, &key, &value);)
        if ((size_t)(key.end - key.start) == size + 2 && memcmp(key.start + 1, name, size) == 0)
            return value;
    return (struct json_token){JSON_END, "", ""};
}

static uint64_t number(struct json_token object, const char *name)
{
    return strtoull(member(object, name).start, NULL, 10);
}

static void add_series(struct series_table *table, struct json_token object)
{
    enum { KIND, NAME, PATH, COUNTS, TEXTS };
    static const char *const names[TEXTS] = {"kind", "name", "path", "buckets"};
    struct buffer texts[TEXTS] = {0};
    for (int i = 0; i < TEXTS; i++)
        if (member(object, names[i]).kind == JSON_STRING)
            json_token_text(member(object, names[i]), &texts[i]);
    struct series_key key = {strcmp(buffer_text(&texts[KIND]), "request") == 0,
                             buffer_text(&texts[NAME]), texts[PATH].data,
                             (uint32_t)number(object, "digest")};
    uint16_t place = number(object, "count") ? series_find(table, &key) : NO_SERIES;
    if (place != NO_SERIES) {
        struct series *series = table->items[place];
        series->all.count += number(object, "count");
        series->all.failed += number(object, "failed");
        series->all.total_ns += number(object, "total_ns");
        if (number(object, "max_ns") > series->all.max_ns)
            series->all.max_ns = number(object, "max_ns");
        histogram_add_text(&series->histogram, buffer_text(&texts[COUNTS]));
    }
    for (int i = 0; i < TEXTS; i++)
        buffer_free(&texts[i]);
}

/* Returns the file's text, to be freed, in which *root lies. A damaged file adds nothing. */
static char *add_file(struct sum *sum, int folder, const char *name, struct json_token *root)
{
    struct stat status = {0};
    struct json_document document;
    (void)fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW);
    size_t room = (size_t)(status.st_size < MAX_FILE_SIZE ? status.st_size : 0) + 1;
    char *text = malloc(room);
    bool is_sound =
        text && file_read_start(folder, name, text, room) && json_check(text, &document);
    *root = is_sound ? document.root : (struct json_token){JSON_END, "", ""};
    sum->failed_loads += number(*root, "failed_loads");
    sum->dropped += number(*root, "dropped");
    struct json_token list = member(*root, "series"), item;
    for (struct json_lexer in = json_enter(list);
         list.kind == JSON_ARRAY && json_next(&in, NULL, &item);)
        add_series(sum->table, item);
    return text;
}

static void write_sum(const struct sum *sum, const char *name, struct json_token earlier,
                      struct buffer *out)
{
    buffer_format(out,
                  "{\"version\":1,\"kind\":\"pruned\",\"failed_loads\":%" PRIu64
                  ",\"dropped\":%" PRIu64 ",\"latest\":[\"%s\"",
                  sum->failed_loads, sum->dropped, name);
    struct json_token item;
    struct json_lexer in = json_enter(earlier);
    for (int n = 1; n < MAX_NAMES && earlier.kind == JSON_ARRAY && json_next(&in, NULL, &item);
         n++) {
        buffer_add_text(out, ",");
        json_write(item, out);
    }
    buffer_add_text(out, "],\"series\":[");
    for (uint16_t i = 0; i < sum->table->count; i++) {
        buffer_add_text(out, i ? "," : "");
        series_write(sum->table, i, false, out);
    }
    buffer_add_text(out, "]}\n");
}

int archive_add(int folder, const char *name)
{
    struct sum sum = {.table = calloc(1, sizeof *sum.table)};
    if (!sum.table)
        return ENOMEM;
    struct json_token archive, totals;
    struct buffer out = {0};
    char *before = add_file(&sum, folder, ARCHIVE_NAME, &archive);
    int error = before ? 0 : ENOMEM;
    if (before && !strstr(before, name) && faccessat(folder, name, F_OK, 0) == 0) {
        free(add_file(&sum, folder, name, &totals));
        write_sum(&sum, name, member(archive, "latest"), &out);
        error = out.failed ? ENOMEM : file_replace(folder, ARCHIVE_NAME, out.data);
    }
    free(before);
    buffer_free(&out);
    series_free(sum.table);
    return error;
}

uint64_t archive_size(const char *folder)
{
    char path[PATH_MAX + sizeof ARCHIVE_NAME];
    struct stat status;
    (void)snprintf(path, sizeof path, "%s/" ARCHIVE_NAME, folder);
    return lstat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}
