#include "core/config/profiler.h"

#include "core/config/values.h"
#include "core/config/words.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_OUTPUT "ge_prof_output"
enum { MAX_UNKNOWN_KEYS = 64 };

struct setting {
    char *text;
    const char *at;
    bool by_old_name;
};

struct reader {
    struct findings *findings;
    struct setting settings[CONFIG_KEY_COUNT];
    struct buffer unknown[DIALECT_COUNT]; /* members, each after a comma */
    struct buffer unknown_names;
    unsigned unknown_count;
};

static void read_known(struct reader *reader, const struct config_key *key, const struct word *name,
                       const char *at, struct json_token value)
{
    struct config_member member = {name->text, value, reader->findings};
    struct setting fresh = {config_value_read(key, &member), value.start,
                            key->old_name && word_is(name, key->old_name)};
    struct setting *setting = &reader->settings[key - CONFIG_KEYS];
    bool has_value = setting->text && *setting->text, gives_value = fresh.text && *fresh.text;
    bool outranked = has_value && (!gives_value || (fresh.by_old_name && !setting->by_old_name));
    if (has_value && gives_value && strcmp(setting->text, fresh.text) != 0)
        findings_add(reader->findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "\"%s\" is set twice, and \"%.64s\" wins; keep one", key->name[DIALECT_FULL],
                     outranked ? setting->text : fresh.text);
    if (outranked) {
        free(fresh.text);
        return;
    }
    free(setting->text);
    *setting = fresh;
}

/* Newer releases add keys, so these go through. Nano crashes on a value that is not a string. */
static void read_unknown(struct reader *reader, const struct word *name, struct json_token key,
                         struct json_token value)
{
    if (++reader->unknown_count > MAX_UNKNOWN_KEYS) {
        if (reader->unknown_count == MAX_UNKNOWN_KEYS + 1)
            findings_add(reader->findings, FINDING_ERROR, FOR_BOTH, key.start,
                         "\"profiler\" is past the limit of %d unknown keys; remove them",
                         MAX_UNKNOWN_KEYS);
        return;
    }
    buffer_format(&reader->unknown_names, "%s\"%s\"", reader->unknown_count > 1 ? ", " : "",
                  name->text);
    struct buffer json = {0};
    json_write(value, &json);
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        struct buffer *out = &reader->unknown[dialect];
        buffer_add_text(out, ",");
        json_write(key, out);
        buffer_add_text(out, ":");
        if (dialect == DIALECT_NANO && value.kind != JSON_STRING)
            buffer_add_json_bytes(out, buffer_text(&json), json.size);
        else
            buffer_add(out, buffer_text(&json), json.size);
    }
    buffer_free(&json);
}

static void read_members(struct reader *reader, struct json_token section)
{
    struct json_token key, value;
    for (struct json_lexer in = json_enter(section); json_next(&in, &key, &value);) {
        struct word name = word_of(key);
        const struct config_key *known = config_key_find(name.text);
        if (known)
            read_known(reader, known, &name, key.start, value);
        else if (!word_is(&name, "device_id")) /* an old key, which says nothing now */
            read_unknown(reader, &name, key, value);
    }
}

static const char *value_for(const struct config_key *key, const char *text, enum dialect dialect)
{
    if (key == &CONFIG_KEYS[KEY_TASK_TIME] && !*text)
        return "l0"; /* what the full collector makes of it */
    if (key == &CONFIG_KEYS[KEY_TASK_TIME] && dialect == DIALECT_NANO && strcmp(text, "l3") == 0)
        return "l2";
    return text;
}

static char *write_clean(const struct reader *reader, const char *output, enum dialect dialect)
{
    struct buffer out = {0};
    buffer_add_text(&out, "{\"switch\":\"on\",\"output\":");
    buffer_add_json_bytes(&out, output, strlen(output));
    for (int index = 0; index < CONFIG_KEY_COUNT; index++) {
        if (index == KEY_SWITCH || index == KEY_OUTPUT)
            continue;
        const struct config_key *key = &CONFIG_KEYS[index];
        const char *text = reader->settings[index].text;
        if (!text || !key->name[dialect] || !*(text = value_for(key, text, dialect)))
            continue;
        if (key->type == VALUE_INTEGER)
            buffer_format(&out, ",\"%s\":%s", key->name[dialect], text);
        else
            buffer_add_member(&out, key->name[dialect], text);
    }
    buffer_format(&out, "%s}", buffer_text(&reader->unknown[dialect]));
    return buffer_take(&out);
}

static void write_texts(struct reader *reader, struct profiler *profiler)
{
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++)
        profiler->text[dialect] = write_clean(reader, profiler->output, dialect);
    char **task_time = &reader->settings[KEY_TASK_TIME].text;
    if (!*task_time)
        return;
    free(*task_time);
    *task_time = NULL;
    profiler->without_task_time = write_clean(reader, profiler->output, DIALECT_FULL);
}

struct profiler *profiler_read(struct json_token section, const char *base,
                               struct findings *findings)
{
    struct profiler *profiler = calloc(1, sizeof *profiler);
    if (!profiler)
        return NULL;
    struct reader reader = {.findings = findings};
    const struct setting *switch_ = &reader.settings[KEY_SWITCH];
    const struct setting *output = &reader.settings[KEY_OUTPUT];
    profiler->is_given = section.kind == JSON_OBJECT;
    if (profiler->is_given) {
        read_members(&reader, section);
        profiler->on = switch_->text && strcmp(switch_->text, "on") == 0;
    }
    profiler->output = config_value_folder(
        base, output->text && *output->text ? output->text : DEFAULT_OUTPUT, output->at, findings);
    if (profiler->output)
        write_texts(&reader, profiler);
    if (reader.unknown_count)
        profiler->doubtful = buffer_take(&reader.unknown_names);
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++)
        buffer_free(&reader.unknown[dialect]);
    for (int key = 0; key < CONFIG_KEY_COUNT; key++)
        free(reader.settings[key].text);
    if (profiler->text[DIALECT_FULL] && profiler->text[DIALECT_NANO])
        return profiler;
    profiler_free(profiler);
    return NULL;
}

void profiler_free(struct profiler *profiler)
{
    if (!profiler)
        return;
    free(profiler->output);
    free(profiler->text[DIALECT_FULL]);
    free(profiler->text[DIALECT_NANO]);
    free(profiler->without_task_time);
    free(profiler->doubtful);
    free(profiler);
}
