#include "advice/values.h"

#include "core/config/words.h"

#include <stdlib.h>
#include <string.h>

#define FULL_WIDTH_SLASH "\xEF\xBC\x8F"
#define REFUSED_IN_OUTPUT "\"'\\%<>|&$;`\n\f\r\b\t\v\x7F" /* by the full collector */
#define REPORT(member, kind, dialects, format, ...)                                                \
    findings_add((member)->findings, kind, dialects, (member)->value.start, "\"%s\" " format,      \
                 (member)->name, __VA_ARGS__)

static void check_form(const struct config_member *member, const char *clean)
{
    struct buffer written = {0};
    json_token_text(member->value, &written);
    if (member->value.kind != JSON_STRING || written.size != strlen(clean) ||
        strcmp(buffer_text(&written), clean) != 0)
        REPORT(member, FINDING_FORGIVEN, FOR_BOTH,
               "has a value in a form that acl.init refuses; write \"%s\"", clean);
    buffer_free(&written);
}

static void check_word(const struct config_key *key, const struct config_member *member,
                       const char *clean)
{
    bool is_custom =
        key == &CONFIG_KEYS[KEY_AIC_METRICS] && strncmp(clean, "Custom:", strlen("Custom:")) == 0;
    check_form(member, clean);
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        const char *words = key->words[dialect];
        if (words && !words_find(words, slice_of(clean)).start &&
            (dialect == DIALECT_NANO || !is_custom))
            REPORT(member, FINDING_DOUBTFUL, 1u << dialect,
                   "is \"%.64s\", which this collector is not known to take; use one of %s", clean,
                   words);
    }
}

static void check_list(const struct config_key *key, const struct config_member *member,
                       const char *clean)
{
    for (const char *rest = clean; *rest;) {
        struct slice item = words_next(&rest);
        if (!words_find(key->words[DIALECT_FULL], item).start)
            REPORT(member, FINDING_DOUBTFUL, FOR_FULL, "lists the unknown \"%.*s\"; use any of %s",
                   item.length, item.start, key->words[DIALECT_FULL]);
    }
    check_form(member, clean);
}

static void check_number(const struct config_key *key, const struct config_member *member,
                         const char *clean, bool checks_range)
{
    struct word word = word_of(member->value);
    const char *unit = key->type == VALUE_MEGABYTES ? "MB" : "";
    long long number = strtoll(clean, NULL, 10);
    if (!*unit && member->value.kind == JSON_STRING)
        REPORT(member, FINDING_FORGIVEN, FOR_BOTH, "is a number written as text; write %s", clean);
    if (checks_range && (number < key->least || number > key->most))
        REPORT(member, FINDING_DOUBTFUL, FOR_FULL, "is out of range; use %u%s to %u%s", key->least,
               unit, key->most, unit);
    bool is_bare = (word.exact || member->value.kind == JSON_NUMBER) &&
                   strspn(word.text, "0123456789") == strlen(word.text);
    if (*unit && !is_bare)
        check_form(member, clean);
}

static void check_text(const struct config_key *key, const struct config_member *member,
                       const char *clean)
{
    if (member->value.kind == JSON_NUMBER)
        REPORT(member, FINDING_FORGIVEN, key->refuses_blank ? FOR_BOTH : FOR_NANO,
               "is a number; write \"%s\"", clean);
    if (key != &CONFIG_KEYS[KEY_OUTPUT])
        return;
    if (strpbrk(clean, REFUSED_IN_OUTPUT))
        REPORT(member, FINDING_DOUBTFUL, FOR_FULL, "%s",
               "has a quote, a backslash, a control character or one of %<>|&$;` "
               "in it; choose a plain path, with / between its parts");
    advice_on_path(member);
}

void advice_on_value(const struct config_key *key, const struct config_member *member,
                     bool checks_range)
{
    struct findings errors = {0}; /* which the core gives */
    char *clean =
        config_value_read(key, &(struct config_member){member->name, member->value, &errors});
    if (!clean) {
        if (!errors.has_error)
            REPORT(member, FINDING_FORGIVEN, FOR_BOTH, "%s",
                   "has no value; give one or remove the key");
    } else if (!*clean && !*word_of(member->value).text) {
        if (key->refuses_blank || key->words[DIALECT_NANO])
            REPORT(member, FINDING_FORGIVEN, key->refuses_blank ? FOR_FULL : FOR_NANO, "%s",
                   "is empty; give it a value or remove the key");
    } else if (key->type == VALUE_SWITCH || key->type == VALUE_CHOICE) {
        check_word(key, member, clean);
    } else if (key->type == VALUE_LIST) {
        check_list(key, member, clean);
    } else if (key->type == VALUE_TEXT) {
        check_text(key, member, clean);
    } else {
        check_number(key, member, clean, checks_range);
    }
    free(clean);
    findings_free(&errors);
}

void advice_on_path(const struct config_member *member)
{
    struct buffer written = {0};
    if (member->value.kind == JSON_STRING)
        json_token_text(member->value, &written);
    const char *path = buffer_text(&written);
    if ((size_t)slice_trim(path, strlen(path)).length != strlen(path) ||
        strstr(path, FULL_WIDTH_SLASH))
        findings_add(member->findings, FINDING_MISLEADING, FOR_BOTH, member->value.start,
                     "the space at an end of \"%s\", or a full-width slash in it, is part of a "
                     "folder's name; retype the path",
                     path);
    buffer_free(&written);
}
