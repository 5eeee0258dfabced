/* A config, and the reader's own table of keys, as JSON for `ge-prof check`. */
#include "module/config/config.h"
#include "module/config/keys.h"
#include "module/config/text.h"
#include "module/private.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PLACES = 1000 };

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void add_findings(struct buffer *out, const struct findings *findings)
{
    static const char *const kinds[] = {
        [FINDING_ERROR] = "error",         [FINDING_FORGIVEN] = "refused",
        [FINDING_DOUBTFUL] = "doubtful",   [FINDING_MISLEADING] = "misleading",
        [FINDING_ACL_ONLY] = "misleading", [FINDING_ADVICE] = "advice",
    };
    buffer_format(out, ",\"left_out\":%zu,\"findings\":[", findings->left_out);
    for (unsigned i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        buffer_format(out, "%s{\"kind\":\"%s\",\"full\":%s,\"nano\":%s,\"line\":%u,\"column\":%u",
                      i ? "," : "", kinds[finding->kind], truth(finding->dialects & FOR_FULL),
                      truth(finding->dialects & FOR_NANO), finding->line, finding->column);
        buffer_add_member(out, "message", finding->message);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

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

static void add_document(struct buffer *out, const char *text)
{
    struct json_document document;
    if (!json_check(text, &document) || document.root.kind == JSON_END)
        return;
    buffer_add_text(out, ",\"document\":");
    json_write(document.root, out);
    buffer_add_text(out, ",\"places\":[");
    if (document.root.kind == JSON_OBJECT)
        add_places(out, text, document.root);
    buffer_add_text(out, "]");
}

char *ge_prof_private_describe_config(const char *path, const char *bytes, size_t size)
{
    char *text = NULL;
    struct config *config = config_read_keeping_text(
        (struct config_source){path, bytes, size, config_base_of(path)}, &text);
    if (!config) {
        free(text);
        return NULL;
    }
    const struct profiler *profiler = config->profiler ? config->profiler : &(struct profiler){0};
    struct buffer out = {0};
    buffer_format(&out, "{\"has_profiler\":%s,\"on\":%s,\"attach\":%s,\"watch\":%s",
                  truth(profiler->is_given), truth(profiler->on), truth(config->options.attach),
                  truth(config->options.watch));
    buffer_format(&out, ",\"monitor\":%s", truth(config->options.monitor));
    buffer_format(&out, ",\"folder_limit\":%llu", (unsigned long long)config->options.folder_limit);
    buffer_add_path_member(&out, "output", profiler->output);
    buffer_add_path_member(&out, "journal", config->options.journal);
    buffer_add_path_member(&out, "collector", config->options.collector);
    if (!config->findings.has_error)
        buffer_format(&out, ",\"given\":{\"full\":%s,\"nano\":%s}", profiler->text[DIALECT_FULL],
                      profiler->text[DIALECT_NANO]);
    add_findings(&out, &config->findings);
    if (text)
        add_document(&out, text);
    buffer_add_text(&out, "}");
    config_free(config);
    free(text);
    return buffer_take(&out);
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
