/* A config, and the reader's own table of keys, for `ge-prof check`. */
#include "core/base/arrays.h"
#include "core/config/config.h"
#include "core/config/keys.h"
#include "core/config/text.h"
#include "private.h"
#include "recorder/options.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PLACES = 1000 };

static void add_place(struct buffer *out, struct json_token section, const struct json_token *key,
                      struct position *position)
{
    position_advance(position, key ? key->start : section.start);
    buffer_add_text(out, "[[");
    json_write(section, out);
    if (key) {
        buffer_add_text(out, ",");
        json_write(*key, out);
    }
    buffer_format(out, "],%u,%u]", position->line, position->column);
}

/* Where the keys of the top two levels are, so that the schema's complaints can be placed. */
static void add_places(struct buffer *out, const char *text, struct json_token root)
{
    struct position position = {text, 1, 1};
    struct json_token section, inner, key, value;
    int count = 0;
    for (struct json_lexer top = json_enter(root);
         count < MAX_PLACES && json_next(&top, &section, &inner);) {
        buffer_add_text(out, count++ ? "," : "");
        add_place(out, section, NULL, &position);
        for (struct json_lexer in = json_enter(inner);
             inner.kind == JSON_OBJECT && count < MAX_PLACES && json_next(&in, &key, &value);
             count++) {
            buffer_add_text(out, ",");
            add_place(out, section, &key, &position);
        }
    }
}

static void add_document(struct ge_prof_private_config *out, const char *text)
{
    struct json_document document;
    struct buffer strict = {0}, places = {0};
    if (!json_check(text, &document) || document.root.kind == JSON_END)
        return;
    json_write(document.root, &strict);
    if (document.root.kind == JSON_OBJECT)
        add_places(&places, text, document.root);
    out->document = buffer_take(&strict);
    out->places = buffer_take(&places);
}

static void add_config(struct ge_prof_private_config *out, struct config *config)
{
    const struct profiler *profiler = config->profiler ? config->profiler : &(struct profiler){0};
    const struct findings *findings = &config->findings;
    *out = (struct ge_prof_private_config){
        .has_profiler = profiler->is_given,
        .on = profiler->on,
        .attach = config->attach,
        .watch = config->options->watch,
        .monitor = config->options->monitor,
        .folder_limit = config->options->folder_limit,
        .left_out = findings->left_out,
        .output = profiler->output,
        .journal = config->options->journal,
        .collector = config->collector,
        .full = profiler->text[DIALECT_FULL],
        .nano = profiler->text[DIALECT_NANO],
        .owner = config,
    };
    _Static_assert(COUNT(out->findings) == FINDINGS_MAX, "there is room for each");
    for (const struct finding *one = findings->items; out->count < findings->count; one++)
        out->findings[out->count++] = (struct ge_prof_private_finding){
            one->kind, one->dialects, one->line, one->column, one->message};
}

struct ge_prof_private_config *ge_prof_private_config_read(const char *path, const char *bytes,
                                                           size_t size)
{
    char *text = NULL;
    struct config *config = config_read_keeping_text(
        (struct config_source){path, bytes, size, config_base_of(path)}, &text);
    struct ge_prof_private_config *out = config ? malloc(sizeof *out) : NULL;
    if (out)
        add_config(out, config);
    else
        config_free(config);
    if (out && text)
        add_document(out, text);
    free(text);
    return out;
}

void ge_prof_private_config_free(struct ge_prof_private_config *config)
{
    config_free(config->owner);
    free(config->document);
    free(config->places);
    free(config);
}

char *ge_prof_private_describe_keys(void)
{
    struct buffer out = {0};
    buffer_add_text(&out, "{\"options\":\"" CONFIG_OPTIONS "\",\"keys\":[");
    for (int i = 0; i < CONFIG_KEY_COUNT; i++) {
        const struct config_key *key = &CONFIG_KEYS[i];
        buffer_format(&out, "%s{\"least\":%u,\"most\":%u", i ? "," : "", key->least, key->most);
        buffer_add_member(&out, "full", key->name[DIALECT_FULL]);
        buffer_add_member(&out, "nano", key->name[DIALECT_NANO]);
        buffer_add_member(&out, "full_words", key->words[DIALECT_FULL]);
        buffer_add_member(&out, "nano_words", key->words[DIALECT_NANO]);
        buffer_add_text(&out, "}");
    }
    buffer_add_text(&out, "]}");
    return buffer_take(&out);
}
