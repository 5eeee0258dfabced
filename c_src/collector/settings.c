#include "collector/settings.h"

#include "collector/faults.h"
#include "core/base/arrays.h"
#include "core/base/json.h"
#include "core/base/paths.h"
#include "posix/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define L0 (MSPROF_SWITCH_TASK_TIME_L0 | MSPROF_SWITCH_RUNTIME_TRACE)
#define L1 (L0 | MSPROF_SWITCH_TASK_TIME_L1)
#define L2 (L1 | MSPROF_SWITCH_TASK_TIME_L2)
#define L3 (L2 | MSPROF_SWITCH_TASK_TIME_L3)
#define MEGABYTE 1000000ull
#define DEFAULT_STORAGE_LIMIT (1000 * MEGABYTE)

struct named_bits {
    const char *name;
    uint64_t bits;
};

static const struct named_bits LEVELS[] = {{"off", 0}, {"", L0},   {"l0", L0}, {"on", L1},
                                           {"l1", L1}, {"l2", L2}, {"l3", L3}};
static const struct named_bits FLAGS[] = {{"ascendcl", MSPROF_SWITCH_ACL_API},
                                          {"runtime_api", MSPROF_SWITCH_RUNTIME_API},
                                          {"msproftx", MSPROF_SWITCH_MARKERS},
                                          {"hccl", MSPROF_SWITCH_HCCL}};

static const struct named_bits *find(const struct named_bits *table, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(table[i].name, name) == 0)
            return &table[i];
    return NULL;
}

static bool set_output(struct settings *settings, const char *path)
{
    char *absolute = path_absolute(*path ? path : "ge_prof_output");
    size_t size = absolute ? strlen(absolute) + 1 : SIZE_MAX;
    if (size <= sizeof settings->output)
        memcpy(settings->output, absolute, size);
    free(absolute);
    return size <= sizeof settings->output;
}

static bool set_storage_limit(struct settings *settings, const char *text)
{
    char *unit;
    uint64_t megabytes = strtoull(text, &unit, 10);
    settings->storage_limit = megabytes * MEGABYTE;
    return megabytes >= 1 && megabytes <= UINT32_MAX && (!*unit || strcmp(unit, "MB") == 0);
}

static bool apply(struct settings *settings, const char *key, const char *value)
{
    bool on = strcmp(value, "on") == 0, on_or_off = on || strcmp(value, "off") == 0;
    if (strcmp(key, "task_time") == 0) {
        const struct named_bits *level = find(LEVELS, COUNT(LEVELS), value);
        settings->switches = (settings->switches & ~(uint64_t)L3) | (level ? level->bits : 0);
        return level != NULL;
    }
    if (!*value)
        return true;
    if (strcmp(key, "switch") == 0) {
        settings->on = on;
        return on_or_off;
    }
    settings->is_history |= strcmp(key, HISTORY_KEY) == 0;
    if (strcmp(key, "output") == 0)
        return set_output(settings, value);
    if (strcmp(key, "storage_limit") == 0)
        return set_storage_limit(settings, value);
    const struct named_bits *flag = find(FLAGS, COUNT(FLAGS), key);
    if (flag)
        settings->switches = (settings->switches & ~flag->bits) | (on ? flag->bits : 0);
    return !flag || on_or_off;
}

static int32_t read_object(struct settings *settings, const char *text)
{
    struct json_document document;
    if (!json_check(text, &document) || document.root.kind != JSON_OBJECT)
        return faults_fail(MSPROF_BAD_CONFIG, "its settings are not a JSON object");
    int32_t result = MSPROF_OK;
    struct json_token key, value;
    for (struct json_lexer in = json_enter(document.root);
         !result && json_next(&in, &key, &value);) {
        struct buffer name = {0}, spelling = {0};
        json_token_text(key, &name);
        json_token_text(value, &spelling);
        if (!apply(settings, buffer_text(&name), buffer_text(&spelling)))
            result = faults_fail(MSPROF_BAD_CONFIG, "\"%s\" cannot be \"%.200s\"",
                                 buffer_text(&name), buffer_text(&spelling));
        buffer_free(&name);
        buffer_free(&spelling);
    }
    return result;
}

int32_t settings_read(struct settings *settings, uint32_t kind, const void *text, uint32_t length)
{
    *settings = (struct settings){
        .switches = L1 | MSPROF_SWITCH_ACL_API | MSPROF_SWITCH_RUNTIME_API,
        .storage_limit = DEFAULT_STORAGE_LIMIT,
    };
    if (kind == MSPROF_INIT_NO_CONFIG)
        return MSPROF_OK;
    if (kind != MSPROF_INIT_ACL_JSON || !text)
        return faults_fail(MSPROF_BAD_CONFIG, "it takes only acl.json's \"profiler\" object");
    char *copy = strndup(text, length);
    int32_t result =
        copy ? read_object(settings, copy) : faults_fail(MSPROF_BAD_CONFIG, "memory has run out");
    free(copy);
    if (!result && !*settings->output && !set_output(settings, ""))
        return faults_fail(MSPROF_BAD_CONFIG, "the working folder is unusable: %s",
                           strerror(errno));
    return result;
}
