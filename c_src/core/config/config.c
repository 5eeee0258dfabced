/* The document as a whole. */
#include "core/config/config.h"

#include "core/base/paths.h"
#include "core/config/text.h"
#include "core/config/values.h"
#include "core/config/words.h"
#include "core/log.h"
#include "core/observers.h"

#include <stdlib.h>
#include <string.h>

static char *read_collector(const char *base, const struct config_member *member)
{
    char *text = config_value_text(member), *result = NULL;
    if (!text)
        return NULL;
    struct slice word = slice_trim(text, strlen(text)),
                 keyword = words_find(CONFIG_COLLECTORS, word);
    if (keyword.start)
        result = strndup(keyword.start, (size_t)keyword.length);
    else if (strchr(text, '/') || strstr(text, ".so"))
        result = config_value_folder(base, text, member->value.start, member->findings);
    else if (word.length && !ASK(explain_collector, false, member, text))
        config_value_refuse(member, "one of " CONFIG_COLLECTORS ", or a libprofapi.so's path");
    free(text);
    return result;
}

/* A null value restores the default. */
static void read_options(struct config *config, struct json_token section)
{
    struct json_token key, value;
    for (struct json_lexer in = json_enter(section); json_next(&in, &key, &value);) {
        struct word name = word_of(key);
        struct config_member member = {name.text, value, &config->findings};
        if (word_is(&name, "collector")) {
            free(config->collector);
            config->collector =
                value.kind == JSON_NULL ? NULL : read_collector(config->base, &member);
        } else if (word_is(&name, "attach")) {
            config->attach = config_value_flag(&member);
        }
        TELL(read_option, config, key, &member);
    }
}

/* The last member of that name; or JSON_END if there is none, or it is no object. */
static struct json_token find_section(struct json_token root, const char *name, const char *example,
                                      struct findings *findings)
{
    struct json_token key, value, section = {JSON_END};
    for (struct json_lexer in = json_enter(root);
         root.kind == JSON_OBJECT && json_next(&in, &key, &value);) {
        struct word given = word_of(key);
        section = word_is(&given, name) ? value : section;
    }
    if (section.kind == JSON_END || section.kind == JSON_OBJECT)
        return section;
    findings_add(findings, FINDING_ERROR, FOR_BOTH, section.start,
                 "\"%s\" must be an object; write %s", name, example);
    return (struct json_token){JSON_END};
}

static void read_document(struct config *config, const char *text)
{
    struct findings *findings = &config->findings;
    struct json_document document;
    if (!json_check(text, &document)) {
        TELL(explain_syntax, &document, findings);
        if (!findings->has_error)
            findings_add(findings, FINDING_ERROR, FOR_BOTH, document.error_at, "%s",
                         document.error);
        return;
    }
    struct json_token root = document.root;
    config->is_blank = root.kind == JSON_END;
    if (!config->is_blank && root.kind != JSON_OBJECT)
        findings_add(findings, FINDING_ERROR, FOR_BOTH, root.start,
                     "the config is not a JSON object; write {\"profiler\": {\"switch\": \"on\"}}");
    struct json_token profiler = find_section(root, "profiler", "{\"switch\": \"on\"}", findings);
    struct json_token options =
        find_section(root, "ge_prof", "{\"collector\": \"auto\"}", findings);
    TELL(review_config, text, &document, profiler, findings);
    config->profiler = profiler_read(profiler, config->base, findings);
    if (options.kind == JSON_OBJECT)
        read_options(config, options);
}

static void apply_overrides(struct config *config, const char *options)
{
    /* Read apart, since their places mean nothing in the config's text. */
    struct findings of_document = config->findings;
    config->findings = (struct findings){0};
    struct json_document document;
    if (json_check(options, &document) && document.root.kind == JSON_OBJECT)
        read_options(config, document.root);
    else
        findings_add(&config->findings, FINDING_ERROR, FOR_BOTH, NULL,
                     "they are not a JSON object");
    for (unsigned i = 0; i < config->findings.count; i++) {
        const struct finding *finding = &config->findings.items[i];
        findings_add(&of_document, finding->kind, finding->dialects, NULL, "in init's options, %s",
                     finding->message);
    }
    findings_free(&config->findings);
    config->findings = of_document;
}

struct config *config_read_keeping_text(struct config_source source, char **text)
{
    struct config *config = calloc(1, sizeof *config + observers->options_size);
    if (!config)
        return NULL;
    config->options = (struct options *)(config + 1);
    bool is_file = source.path && !source.bytes;
    config->source = strdup(is_file ? source.path : "config");
    config->path = is_file ? path_absolute(source.path) : NULL;
    config->base = path_absolute(source.base ? source.base : ".");
    *text = is_file ? config_text_read(source.path, &config->findings)
                    : config_text_decode(source.bytes ? source.bytes : "", source.size,
                                         &config->findings);
    if (*text)
        read_document(config, *text);
    findings_locate(&config->findings, *text);
    if (config->source && (config->profiler || config->findings.has_error))
        return config;
    config_free(config);
    return NULL;
}

struct config *config_read(struct config_source source, const char *options)
{
    char *text = NULL;
    struct config *config = config_read_keeping_text(source, &text);
    free(text);
    if (config && options)
        apply_overrides(config, options);
    return config;
}

ge_prof_result config_verdict(const struct config *config)
{
    if (config && !config->findings.has_error)
        return GE_PROF_OK;
    struct buffer text = {0};
    for (unsigned i = 0; config && i < config->findings.count && !text.size; i++)
        if (config->findings.items[i].kind == FINDING_ERROR)
            finding_describe(&config->findings.items[i], config->source, &text);
    log_error(GE_PROF_ERROR_CONFIG, "%s", text.size ? text.data : "no memory to read the config");
    buffer_free(&text);
    return GE_PROF_ERROR_CONFIG;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    findings_free(&config->findings);
    profiler_free(config->profiler);
    TELL(clear_options, config->options);
    free(config->collector);
    free(config->source);
    free(config->path);
    free(config->base);
    free(config);
}

const char *config_base_of(const char *path)
{
    const char *of_run = getenv("GE_PROF_CONFIG");
    return path && of_run && strcmp(path, of_run) == 0 ? getenv("GE_PROF_RUN_FOLDER") : NULL;
}
