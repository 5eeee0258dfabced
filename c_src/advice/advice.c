#include "advice/advice.h"

#include "advice/guess.h"
#include "advice/values.h"
#include "core/log.h"

#include <string.h>
#include <strings.h>

enum { ACL_MAX_DEPTH = 10, MAX_WARNED = 8, MAX_UNKNOWN_KEYS = 64 };

static bool is_option(const char *name)
{
    return words_find(CONFIG_OPTIONS, slice_of(name)).start != NULL;
}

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
        if (word_is(&key, "profiler")) {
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
        guess.best = slice_of("profiler");
    if (guess.best.start)
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "\"%s\" is ignored; did you mean \"%.*s\"?", name->text, guess.best.length,
                     guess.best.start);
    else if (config_key_find(name->text) || is_option(name->text))
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "\"%s\" does nothing at the top level; put it inside \"%s\"", name->text,
                     is_option(name->text) ? "ge_prof" : "profiler");
}

static void check_top_level(struct json_token root, struct findings *findings)
{
    int profilers = 0, options = 0;
    struct json_token key, value;
    for (struct json_lexer in = json_enter(root); json_next(&in, &key, &value);) {
        struct word name = word_of(key);
        int *seen = word_is(&name, "profiler")  ? &profilers
                    : word_is(&name, "ge_prof") ? &options
                                                : NULL;
        if (!seen)
            check_other_key(&name, key.start, findings);
        else if ((*seen)++)
            findings_add(findings, FINDING_MISLEADING, FOR_BOTH, key.start,
                         "\"%s\" is given twice, and only the last counts; keep one", name.text);
    }
    if (!profilers)
        find_nested_profiler(root, findings);
}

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

static void check_unknown_key(const struct word *name, const char *at, struct findings *findings)
{
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        struct guess guess = {.typed = name->text};
        for (int key = 0; key < CONFIG_KEY_COUNT; key++)
            if (CONFIG_KEYS[key].name[dialect])
                guess_among(&guess, CONFIG_KEYS[key].name[dialect]);
        if (guess.best.start && !is_option(name->text))
            findings_add(findings, FINDING_DOUBTFUL, 1u << dialect, at,
                         "\"%s\" is not a known key; did you mean \"%s\"?", name->text,
                         guess.best.start);
        else
            findings_add(findings, FINDING_DOUBTFUL, 1u << dialect, at,
                         "\"%s\" is not a known key; %s", name->text,
                         is_option(name->text) ? "move it into \"ge_prof\", beside \"profiler\""
                                               : "remove it, unless your CANN release takes it");
    }
}

static bool is_on(struct json_token section, const char *wanted)
{
    int truth = 0;
    struct json_token key, value;
    for (struct json_lexer in = json_enter(section); json_next(&in, &key, &value);) {
        struct word name = word_of(key), word = word_of(value);
        truth = word_is(&name, wanted) ? word_truth(&word) : truth;
    }
    return truth > 0;
}

static void check_profiler(struct json_token section, struct findings *findings)
{
    /* CANN checks the period only while instruction profiling is on. */
    const struct config_key *unchecked =
        is_on(section, "instr_profiling") ? NULL : &CONFIG_KEYS[KEY_INSTR_PROFILING_FREQ];
    unsigned count = 0, unknown = 0, switches = 0;
    struct json_token key, value;
    for (struct json_lexer in = json_enter(section); json_next(&in, &key, &value); count++) {
        struct word name = word_of(key);
        const struct config_key *known = config_key_find(name.text);
        switches += known == &CONFIG_KEYS[KEY_SWITCH];
        if (known) {
            check_spelling(known, &name, key.start, findings);
            advice_on_value(known, &(struct config_member){name.text, value, findings},
                            known != unchecked);
        } else if (word_is(&name, "device_id")) {
            findings_add(findings, FINDING_FORGIVEN, FOR_BOTH, key.start,
                         "\"device_id\" is an old key that acl.init refuses; remove it, as every "
                         "device that the program opens is profiled");
        } else if (++unknown <= MAX_UNKNOWN_KEYS) {
            check_unknown_key(&name, key.start, findings);
        }
    }
    if (count && !switches)
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, section.start,
                     "\"profiler\" has no \"switch\", so it is off; add \"switch\": \"on\"");
}

void advice_on_config(const char *text, const struct json_document *document,
                      struct json_token profiler, struct findings *findings)
{
    note_liberties(text, document, findings);
    if (document->root.kind == JSON_OBJECT)
        check_top_level(document->root, findings);
    if (profiler.kind == JSON_OBJECT)
        check_profiler(profiler, findings);
}

static void check_unknown_option(const struct word *name, const char *at, struct findings *findings)
{
    struct guess guess = {.typed = name->text};
    guess_among(&guess, CONFIG_OPTIONS);
    if (guess.best.start && !config_key_find(name->text))
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "\"%s\" is not an option of ge_prof; did you mean \"%.*s\"?", name->text,
                     guess.best.length, guess.best.start);
    else
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "\"%s\" is not an option of ge_prof; %s", name->text,
                     config_key_find(name->text) ? "move it into \"profiler\""
                                                 : "use any of " CONFIG_OPTIONS);
}

void advice_on_option(struct json_token key, const struct config_member *member)
{
    struct word name = word_of(key);
    if (!is_option(name.text))
        check_unknown_option(&name, key.start, member->findings);
    else if (word_is(&name, "journal") ||
             (word_is(&name, "collector") &&
              memchr(member->value.start, '/', (size_t)(member->value.end - member->value.start))))
        advice_on_path(member);
}

bool advice_on_collector(const struct config_member *member, const char *text)
{
    struct guess guess = {.typed = text};
    guess_among(&guess, CONFIG_COLLECTORS);
    if (guess.best.start)
        findings_add(member->findings, FINDING_ERROR, FOR_BOTH, member->value.start,
                     "\"collector\" cannot be \"%.64s\"; did you mean \"%.*s\"?", text,
                     guess.best.length, guess.best.start);
    return guess.best.start != NULL;
}

void advice_log(const struct config *config, enum dialect dialect)
{
    const struct findings *findings = &config->findings;
    struct buffer refusals = {0};
    unsigned refused = 0, misleading = 0;
    for (unsigned i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (!(finding->dialects & 1u << dialect))
            continue;
        if (finding->kind == FINDING_MISLEADING && misleading++ < MAX_WARNED) {
            struct buffer text = {0};
            finding_describe(finding, config->source, &text);
            log_warning("%s", buffer_text(&text));
            buffer_free(&text);
        }
        bool refusal = finding->kind == FINDING_DOUBTFUL ||
                       (finding->kind == FINDING_FORGIVEN && config->path);
        if (refusal && refused++ < MAX_WARNED) {
            finding_describe(finding, config->source, &refusals);
            buffer_add_text(&refusals, ". ");
        }
    }
    if (refused)
        log_warning("%s%sge_prof goes on, but acl.init would refuse this config",
                    buffer_text(&refusals),
                    refused > MAX_WARNED ? "`ge-prof check` lists more. " : "");
    buffer_free(&refusals);
}
