#include "module/config/options.h"

#include "module/config/values.h"
#include "module/config/words.h"

#include <stdlib.h>
#include <string.h>

#define COLLECTORS "auto, cann, embedded, direct"
enum { MAX_DOMAINS = 1024 };

#define FAIL(member, ...)                                                                          \
    findings_add((member)->findings, FINDING_ERROR, FOR_BOTH, (member)->value.start, __VA_ARGS__)

static void replace(char **field, char *value)
{
    free(*field);
    *field = value;
}

static char *read_collector(const char *base, const struct config_member *member)
{
    char *text = config_value_text(member), *result = NULL;
    if (!text)
        return NULL;
    struct slice word = slice_trim(text, strlen(text)), keyword = words_find(COLLECTORS, word);
    struct guess guess = {.typed = text};
    guess_among(&guess, COLLECTORS);
    if (keyword.start)
        result = strndup(keyword.start, (size_t)keyword.length);
    else if (strchr(text, '/') || strstr(text, ".so"))
        result = config_value_folder(base, text, member->value.start, member->findings);
    else if (guess.best.start)
        FAIL(member, "\"collector\" cannot be \"%.64s\"; did you mean \"%.*s\"?", text,
             guess.best.length, guess.best.start);
    else if (word.length)
        FAIL(member, "\"collector\" cannot be \"%.64s\"; use one of %s, or a libprofapi.so's path",
             text, COLLECTORS);
    free(text);
    return result;
}

static char *read_journal(const char *base, const struct config_member *member)
{
    char *text = config_value_text(member);
    char *folder = text && *text
                       ? config_value_folder(base, text, member->value.start, member->findings)
                       : NULL;
    free(text);
    return folder;
}

static bool read_flag(const struct config_member *member)
{
    struct word word = word_of(member->value);
    int truth = word_truth(&word);
    if (truth < 0)
        FAIL(member, "\"%s\" cannot be \"%s\"; use true or false", member->name, word.text);
    return truth > 0;
}

static char **read_domains(const struct config_member *member)
{
    if (member->value.kind != JSON_ARRAY && member->value.kind != JSON_STRING) {
        FAIL(member, "\"domains\" must be a list of names; write [\"default\"]");
        return NULL;
    }
    char **domains = calloc(MAX_DOMAINS + 1, sizeof *domains);
    if (domains && member->value.kind == JSON_STRING)
        domains[0] = config_value_text(member);
    if (!domains || member->value.kind == JSON_STRING)
        return domains;
    struct config_member item = *member;
    struct json_lexer in = json_enter(member->value);
    for (int count = 0; json_next(&in, NULL, &item.value); count++) {
        if (count == MAX_DOMAINS)
            FAIL(&item, "\"domains\" is past the limit of %d names; shorten it", MAX_DOMAINS);
        if (count == MAX_DOMAINS || !(domains[count] = config_value_text(&item)))
            break;
    }
    return domains;
}

static void free_domains(char **domains)
{
    for (char **domain = domains; domain && *domain; domain++)
        free(*domain);
    free(domains);
}

static void warn_unknown(const struct word *name, const char *at, struct findings *findings)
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

/* A null value restores the default. */
static void read_option(struct options *options, const char *base, const struct word *name,
                        const struct config_member *member)
{
    bool given = member->value.kind != JSON_NULL;
    if (word_is(name, "collector")) {
        replace(&options->collector, given ? read_collector(base, member) : NULL);
    } else if (word_is(name, "journal")) {
        replace(&options->journal, given ? read_journal(base, member) : NULL);
    } else if (word_is(name, "attach")) {
        options->attach = given && read_flag(member);
    } else if (word_is(name, "watch")) {
        options->watch = given && read_flag(member);
    } else if (word_is(name, "monitor")) {
        options->monitor = given && read_flag(member);
    } else if (word_is(name, "monitor_limit")) {
        options->monitor_limit = given ? config_value_size(member) : 0;
    } else if (word_is(name, "folder_limit")) {
        options->folder_limit = given ? config_value_size(member) : 0;
    } else {
        free_domains(options->domains);
        options->domains = given ? read_domains(member) : NULL;
    }
}

void options_read(struct options *options, struct json_token section, const char *base,
                  struct findings *findings)
{
    if (section.kind != JSON_OBJECT)
        return;
    struct json_token key, value;
    for (struct json_lexer in = json_enter(section); json_next(&in, &key, &value);) {
        struct word name = word_of(key);
        struct config_member member = {name.text, value, findings};
        if (config_is_option(name.text))
            read_option(options, base, &name, &member);
        else
            warn_unknown(&name, key.start, findings);
    }
}

void options_clear(struct options *options)
{
    free(options->collector);
    free(options->journal);
    free_domains(options->domains);
}
