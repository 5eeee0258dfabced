/* The document as a whole. */
#include "module/config/config.h"

#include "module/base/log.h"
#include "module/config/keys.h"
#include "module/config/text.h"
#include "module/config/words.h"
#include "posix/files.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ACL_MAX_DEPTH = 10 };
enum section { PROFILER, OPTIONS, SECTION_COUNT };
static const char *const SECTIONS[SECTION_COUNT] = {"profiler", "ge_prof"};

/* acl.init counts each kind of bracket by itself, and inside strings too. */
static void check_depth_for_acl(const char *text, struct findings *findings)
{
    int objects = 0, arrays = 0;
    for (const char *at = text; *at; at++) {
        objects += (*at == '{') - (*at == '}' && objects > 0);
        arrays += (*at == '[') - (*at == ']' && arrays > 0);
        if (objects > ACL_MAX_DEPTH || arrays > ACL_MAX_DEPTH) {
            findings_add(findings, FINDING_FORGIVEN, FOR_BOTH, at,
                         "nested past acl.init's depth limit of %d; flatten it", ACL_MAX_DEPTH);
            return;
        }
    }
}

static void note_liberties(const char *text, const struct json_document *document,
                           struct findings *findings)
{
    static const char *const messages[JSON_LIBERTY_COUNT] = {
        [JSON_COMMENT] = "a comment, which JSON does not allow; remove all comments",
        [JSON_TRAILING_COMMA] = "a trailing comma; remove each comma before a } or ]",
        [JSON_ODD_SPACE] = "a no-break, full-width or invisible space; use ordinary spaces",
        [JSON_NOT_UTF8] = "text that is not valid UTF-8; save the file as UTF-8",
        [JSON_WORD_CASE] = "true, false or null with capitals; write it in lower case",
    };
    for (int liberty = 0; liberty < JSON_LIBERTY_COUNT; liberty++)
        if (document->liberty[liberty])
            findings_add(findings, FINDING_FORGIVEN, FOR_BOTH, document->liberty[liberty], "%s",
                         messages[liberty]);
    if (document->root.kind == JSON_END && *text)
        findings_add(findings, FINDING_FORGIVEN, FOR_BOTH, text,
                     "the file is blank but not empty; write {} in it");
    check_depth_for_acl(text, findings);
}

static void find_nested_profiler(struct json_token root, struct findings *findings)
{
    struct json_lexer lexer = json_enter(root);
    for (struct json_token before = root, token; (token = json_token_next(&lexer)).kind;
         before = token) {
        if (token.kind != ':')
            continue;
        struct word key = word_of(before);
        if (word_is(&key, SECTIONS[PROFILER])) {
            findings_add(findings, FINDING_MISLEADING, FOR_BOTH, before.start,
                         "\"profiler\" is inside another object, where it does nothing; move it "
                         "to the top level");
            return;
        }
    }
}

/* Other top-level keys are acl.init's business, unless they look meant for us. */
static void check_other_key(const struct word *name, const char *at, struct findings *findings)
{
    struct guess guess = {.typed = name->text};
    guess_among(&guess, "profiler, ge_prof");
    if (!guess.best.start && strncasecmp(name->text, "prof", strlen("prof")) == 0)
        guess.best = (struct slice){SECTIONS[PROFILER], (int)strlen(SECTIONS[PROFILER])};
    if (guess.best.start)
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "\"%s\" is ignored; did you mean \"%.*s\"?", name->text, guess.best.length,
                     guess.best.start);
    else if (config_key_find(name->text) || config_is_option(name->text))
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "\"%s\" does nothing at the top level; put it inside \"%s\"", name->text,
                     SECTIONS[config_is_option(name->text) ? OPTIONS : PROFILER]);
}

static void find_sections(struct json_token root, struct json_token sections[SECTION_COUNT],
                          struct findings *findings)
{
    struct json_token key, value;
    for (struct json_lexer in = json_enter(root); json_next(&in, &key, &value);) {
        struct word name = word_of(key);
        enum section section = word_is(&name, SECTIONS[PROFILER]) ? PROFILER : OPTIONS;
        if (!word_is(&name, SECTIONS[section])) {
            check_other_key(&name, key.start, findings);
            continue;
        }
        if (section == PROFILER && (!name.exact || strcmp(name.text, SECTIONS[PROFILER]) != 0))
            findings_add(
                findings, FINDING_ACL_ONLY, FOR_BOTH, key.start,
                "acl.init ignores this key, for its capitals or spaces; write \"profiler\"");
        if (sections[section].kind != JSON_END)
            findings_add(findings, FINDING_MISLEADING, FOR_BOTH, key.start,
                         "\"%s\" is given twice, and only the last counts; keep one", name.text);
        sections[section] = value;
    }
    if (sections[PROFILER].kind == JSON_END)
        find_nested_profiler(root, findings);
}

static void read_document(struct config *config, const char *text)
{
    static const char *const examples[] = {"{\"switch\": \"on\"}", "{\"collector\": \"auto\"}"};
    struct findings *findings = &config->findings;
    struct json_document document;
    if (!json_check(text, &document)) {
        do
            findings_add(findings, FINDING_ERROR, FOR_BOTH, document.error_at, "%s",
                         document.error);
        while (!findings->left_out && json_next_look_alike(&document));
        return;
    }
    note_liberties(text, &document, findings);
    config->is_blank = document.root.kind == JSON_END;
    struct json_token sections[SECTION_COUNT] = {{0}};
    if (document.root.kind == JSON_OBJECT)
        find_sections(document.root, sections, findings);
    else if (document.root.kind != JSON_END)
        findings_add(findings, FINDING_ERROR, FOR_BOTH, document.root.start,
                     "the config is not a JSON object; write {\"profiler\": {\"switch\": \"on\"}}");
    for (int section = 0; section < SECTION_COUNT; section++) {
        if (sections[section].kind == JSON_END || sections[section].kind == JSON_OBJECT)
            continue;
        findings_add(findings, FINDING_ERROR, FOR_BOTH, sections[section].start,
                     "\"%s\" must be an object; write %s", SECTIONS[section], examples[section]);
        sections[section].kind = JSON_END;
    }
    config->profiler = profiler_read(sections[PROFILER], config->base, findings);
    struct options *options = &config->options;
    options_read(options, sections[OPTIONS], config->base, findings);
    bool direct = options->collector && strcmp(options->collector, "direct") == 0;
    if (options->watch || direct)
        findings_add(findings, FINDING_ADVICE, FOR_BOTH, sections[OPTIONS].start,
                     "if acl.init is given this file with its switch on, it opens CANN's capture "
                     "itself, and \"%s\" cannot work; give acl.init another file, or none",
                     direct ? "direct" : "watch");
}

static void apply_overrides(struct config *config, const char *options)
{
    /* Read apart, since their places mean nothing in the config's text. */
    struct findings of_document = config->findings;
    config->findings = (struct findings){0};
    struct json_document document;
    if (json_check(options, &document) && document.root.kind == JSON_OBJECT)
        options_read(&config->options, document.root, config->base, &config->findings);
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
    struct config *config = calloc(1, sizeof *config);
    if (!config)
        return NULL;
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

const char *config_journal_folder(const struct config *config)
{
    return config->options.journal ? config->options.journal : config->profiler->output;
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
    options_clear(&config->options);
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
