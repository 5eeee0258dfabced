#include "module/config/profiler.h"

#include "module/config/values.h"
#include "module/config/words.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_OUTPUT "ge_prof_output"
#define REFUSED_IN_OUTPUT "\"'\\%<>|&$;`\n\f\r\b\t\v\x7F" /* by the full collector */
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

static bool same(const char *name, const char *known)
{
    return known && strcasecmp(name, known) == 0;
}

static void check_spelling(const struct config_key *key, const struct word *name, const char *at,
                           struct findings *findings)
{
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        const char *right = key->name[dialect];
        if (!right) {
            findings_add(findings, FINDING_DOUBTFUL, 1u << dialect, at,
                         "\"%s\" is left out, as only the full collector knows it; remove it",
                         name->text);
            continue;
        }
        if (name->exact && strcmp(name->text, right) == 0)
            continue;
        const char *fault = same(name->text, right)           ? "has capitals or spaces"
                            : same(name->text, key->old_name) ? "is an old key"
                                                              : "is the other collector's key, one";
        findings_add(findings, FINDING_FORGIVEN, 1u << dialect, at,
                     "\"%s\" %s that acl.init refuses; use \"%s\"", name->text, fault, right);
    }
}

static void read_known(struct reader *reader, const struct config_key *key, const struct word *name,
                       const char *at, struct json_token value)
{
    check_spelling(key, name, at, reader->findings);
    struct config_member member = {name->text, value, reader->findings};
    struct setting fresh = {config_value_read(key, &member), value.start,
                            same(name->text, key->old_name)};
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

static void warn_unknown(const struct word *name, const char *at, struct findings *findings)
{
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        struct guess guess = {.typed = name->text};
        for (int key = 0; key < CONFIG_KEY_COUNT; key++)
            if (CONFIG_KEYS[key].name[dialect])
                guess_among(&guess, CONFIG_KEYS[key].name[dialect]);
        if (guess.best.start && !config_is_option(name->text))
            findings_add(findings, FINDING_DOUBTFUL, 1u << dialect, at,
                         "\"%s\" is not a known key; did you mean \"%s\"?", name->text,
                         guess.best.start);
        else
            findings_add(findings, FINDING_DOUBTFUL, 1u << dialect, at,
                         "\"%s\" is not a known key; %s", name->text,
                         config_is_option(name->text)
                             ? "move it into \"ge_prof\", beside \"profiler\""
                             : "remove it, unless your CANN release takes it");
    }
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
    warn_unknown(name, key.start, reader->findings);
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
        else if (word_is(&name, "device_id"))
            findings_add(reader->findings, FINDING_FORGIVEN, FOR_BOTH, key.start,
                         "\"device_id\" is an old key that acl.init refuses; remove it, as every "
                         "device that the program opens is profiled");
        else
            read_unknown(reader, &name, key, value);
    }
}

/* CANN checks the period only while instruction profiling is on. */
static void check_instr_period(const struct reader *reader)
{
    const struct config_key *key = &CONFIG_KEYS[KEY_INSTR_PROFILING_FREQ];
    const struct setting *period = &reader->settings[KEY_INSTR_PROFILING_FREQ];
    const char *instr = reader->settings[KEY_INSTR_PROFILING].text;
    struct config_member member = {
        key->name[DIALECT_FULL], {.start = period->at}, reader->findings};
    if (period->text && instr && strcmp(instr, "on") == 0)
        config_value_check_range(key, &member, strtoll(period->text, NULL, 10), "");
}

static void check_meaning(const struct reader *reader, struct json_token section, bool on)
{
    struct findings *findings = reader->findings;
    const struct setting *switch_ = &reader->settings[KEY_SWITCH];
    const struct setting *output = &reader->settings[KEY_OUTPUT];
    struct json_lexer inside = json_enter(section);
    if (!switch_->at && json_token_next(&inside).kind != '}')
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, section.start,
                     "\"profiler\" has no \"switch\", so it is off; add \"switch\": \"on\"");
    if (!on)
        findings_add(findings, FINDING_ACL_ONLY, FOR_NANO,
                     switch_->at ? switch_->at : section.start,
                     "under acl.init, nano profiles even with the switch off; remove \"profiler\"");
    if (!output->text || !*output->text) {
        if (on)
            findings_add(findings, FINDING_ACL_ONLY, FOR_NANO, section.start,
                         "under acl.init, nano records nothing without \"output\"; add it");
        return;
    }
    if (*output->text == '~')
        findings_add(findings, FINDING_ACL_ONLY, FOR_BOTH, output->at,
                     "acl.init does not take ~ for the home folder; give the whole path");
    if (strpbrk(output->text, REFUSED_IN_OUTPUT))
        findings_add(findings, FINDING_DOUBTFUL, FOR_FULL, output->at,
                     "\"output\" has a quote, a backslash, a control character or one of %%<>|&$;` "
                     "in it; choose a plain path, with / between its parts");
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
        check_instr_period(&reader);
        check_meaning(&reader, section, profiler->on);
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
