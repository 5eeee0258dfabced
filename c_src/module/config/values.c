#include "module/config/values.h"

#include "module/config/words.h"
#include "posix/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define FULL_WIDTH_SLASH "\xEF\xBC\x8F"
#define REPORT(member, kind, dialects, format, ...)                                                \
    findings_add((member)->findings, kind, dialects, (member)->value.start, "\"%s\" " format,      \
                 (member)->name, __VA_ARGS__)

static struct slice slice_of(const char *text)
{
    return (struct slice){text, (int)strlen(text)};
}

static char *wrong(const struct config_member *member, const char *wanted)
{
    struct word word = word_of(member->value);
    int kind = member->value.kind;
    const char *quote = kind == JSON_STRING ? "\"" : "";
    const char *shown = kind == JSON_OBJECT  ? "an object"
                        : kind == JSON_ARRAY ? "a list"
                                             : word.text;
    REPORT(member, FINDING_ERROR, FOR_BOTH, "cannot be %s%s%s; use %s", quote, shown, quote,
           wanted);
    return NULL;
}

/* Returns a copy of `clean`, and notes if that is not the string that was written. */
static char *respell(const struct config_member *member, struct slice clean)
{
    struct buffer written = {0};
    json_token_text(member->value, &written);
    if (member->value.kind != JSON_STRING || written.size != (size_t)clean.length ||
        memcmp(buffer_text(&written), clean.start, written.size) != 0)
        REPORT(member, FINDING_FORGIVEN, FOR_BOTH,
               "has a value in a form that acl.init refuses; write \"%.*s\"", clean.length,
               clean.start);
    buffer_free(&written);
    return strndup(clean.start, (size_t)clean.length);
}

static bool is_custom_metric(const struct config_key *key, const char *text)
{
    return key == &CONFIG_KEYS[KEY_AIC_METRICS] && strncmp(text, "Custom:", strlen("Custom:")) == 0;
}

static void check_dialects(const struct config_key *key, const struct config_member *member,
                           const char *text)
{
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        const char *words = key->words[dialect];
        if (words && !words_find(words, slice_of(text)).start &&
            (dialect == DIALECT_NANO || !is_custom_metric(key, text)))
            REPORT(member, FINDING_DOUBTFUL, 1u << dialect,
                   "is \"%.64s\", which this collector is not known to take; use one of %s", text,
                   words);
    }
}

static char *read_word(const struct config_key *key, const struct config_member *member)
{
    struct word word = word_of(member->value);
    int truth = key->type == VALUE_SWITCH ? word_truth(&word) : -1;
    struct slice typed = slice_of(truth < 0 ? word.text : truth ? "on" : "off"), known = {0};
    for (int dialect = 0; dialect < DIALECT_COUNT && !known.start; dialect++)
        if (key->words[dialect])
            known = words_find(key->words[dialect], typed);
    if (!known.start && (key->type == VALUE_SWITCH || member->value.kind != JSON_STRING)) {
        struct buffer wanted = {0};
        buffer_format(&wanted, "one of %s", key->words[DIALECT_FULL]);
        wrong(member, buffer_text(&wanted));
        buffer_free(&wanted);
        return NULL;
    }
    char *text = known.start ? respell(member, known) : config_value_text(member);
    if (text)
        check_dialects(key, member, text);
    return text;
}

static char *join_items(const struct config_member *member)
{
    struct buffer text = {0};
    struct json_token item;
    for (struct json_lexer in = json_enter(member->value);
         text.size < CONFIG_MAX_VALUE && json_next(&in, NULL, &item);)
        buffer_format(&text, "%s,", word_of(item).text);
    return buffer_take(&text);
}

static char *read_list(const struct config_key *key, const struct config_member *member)
{
    char *text = member->value.kind == JSON_ARRAY ? join_items(member) : config_value_text(member);
    if (!text)
        return NULL;
    struct buffer clean = {0};
    for (const char *at = text; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        struct slice item = slice_trim(at, length),
                     known = words_find(key->words[DIALECT_FULL], item);
        at += length;
        if (!item.length)
            continue;
        if (!known.start)
            REPORT(member, FINDING_DOUBTFUL, FOR_FULL, "lists the unknown \"%.*s\"; use any of %s",
                   item.length, item.start, key->words[DIALECT_FULL]);
        buffer_format(&clean, "%s%.*s", clean.size ? "," : "", item.length,
                      known.start ? known.start : item.start);
    }
    free(text);
    text = respell(member, slice_of(buffer_text(&clean)));
    buffer_free(&clean);
    return text;
}

/* Takes "50" and "50.0". Returns what follows, or NULL if there is no whole number. */
static const char *parse_whole(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (end == text || errno)
        return NULL;
    return *end == '.' ? end + 1 + strspn(end + 1, "0") : end;
}

void config_value_check_range(const struct config_key *key, const struct config_member *member,
                              int64_t number, const char *unit)
{
    if (number < key->least || number > key->most)
        REPORT(member, FINDING_DOUBTFUL, FOR_FULL, "is out of range; use %u%s to %u%s", key->least,
               unit, key->most, unit);
}

static char *read_integer(const struct config_key *key, const struct config_member *member)
{
    struct word word = word_of(member->value);
    int64_t number;
    const char *rest = parse_whole(word.text, &number);
    if (!rest || *rest)
        return wrong(member, "a whole number");
    if (member->value.kind == JSON_STRING)
        REPORT(member, FINDING_FORGIVEN, FOR_BOTH, "is a number written as text; write %" PRId64,
               number);
    if (key != &CONFIG_KEYS[KEY_INSTR_PROFILING_FREQ]) /* that depends on another key */
        config_value_check_range(key, member, number, "");
    struct buffer text = {0};
    buffer_format(&text, "%" PRId64, number);
    return buffer_take(&text);
}

/* Returns the size in whole megabytes, or 0. Not strtod, which follows the host's locale. */
static int64_t parse_megabytes(const char *text)
{
    enum { MB_PER_GB = 1000 };
    char *rest;
    int64_t whole = strtoll(text, &rest, 10), thousandths = 0;
    if (whole < 0 || whole > UINT32_MAX || *text == '-')
        return 0;
    if (*rest == '.')
        for (int worth = MB_PER_GB / 10; *++rest >= '0' && *rest <= '9'; worth /= 10)
            thousandths += (int64_t)(*rest - '0') * worth;
    struct slice unit = slice_trim(rest, strlen(rest));
    if (words_find("GB, G", unit).start)
        return whole * MB_PER_GB + thousandths;
    if (words_find("TB, T", unit).start)
        return (whole * MB_PER_GB + thousandths) * MB_PER_GB;
    /* The binary units, as Kubernetes has them, are rounded down. */
    int shift = words_find("TiB, Ti", unit).start ? 20 : words_find("GiB, Gi", unit).start ? 10 : 0;
    if (shift || words_find("MiB, Mi", unit).start)
        return (int64_t)((double)((whole * MB_PER_GB + thousandths) << shift) * 1.048576e-3);
    return !unit.length || words_find("MB, M", unit).start ? whole : 0;
}

uint64_t config_value_size(const struct config_member *member)
{
    struct word word = word_of(member->value);
    /* A bare number could as well be bytes, and a wrong guess deletes data or bounds nothing. */
    bool has_unit = word.text[strspn(word.text, "0123456789.")];
    int64_t number = has_unit ? parse_megabytes(word.text) : 0;
    if (number >= 1 && number <= UINT32_MAX)
        return (uint64_t)number * 1000000;
    if (word_truth(&word) != 0)
        wrong(member, "a size of 1 MB or more, with its unit, such as \"10GB\"");
    return 0;
}

static char *read_megabytes(const struct config_key *key, const struct config_member *member)
{
    struct word word = word_of(member->value);
    int64_t number = parse_megabytes(word.text);
    if (number < 1 || number > UINT32_MAX)
        return wrong(member, "a size such as \"500MB\"");
    config_value_check_range(key, member, number, "MB");
    struct buffer clean = {0};
    buffer_format(&clean, "%" PRId64 "MB", number);
    bool bare = (word.exact || member->value.kind == JSON_NUMBER) &&
                strspn(word.text, "0123456789") == strlen(word.text);
    char *text = bare ? buffer_take(&clean) : respell(member, slice_of(buffer_text(&clean)));
    buffer_free(&clean);
    return text;
}

char *config_value_text(const struct config_member *member)
{
    if (member->value.kind != JSON_STRING)
        return wrong(member, "text in double quotes");
    struct json_lexer lexer = {.at = member->value.start};
    struct buffer text = {0};
    json_token_text(json_token_next(&lexer), &text);
    const char *problem = NULL;
    if (lexer.liberty[JSON_NOT_UTF8])
        problem = "is not valid UTF-8; save the file as UTF-8";
    else if (strlen(buffer_text(&text)) != text.size)
        problem = "holds a NUL character; remove it";
    else if (text.size > CONFIG_MAX_VALUE)
        problem = "is longer than the limit of 4096 bytes; shorten it";
    else if (!text.failed)
        return buffer_take(&text);
    buffer_free(&text);
    REPORT(member, FINDING_ERROR, FOR_BOTH, "%s", problem ? problem : "does not fit in memory");
    return NULL;
}

char *config_value_read(const struct config_key *key, const struct config_member *member)
{
    struct word word = word_of(member->value);
    bool blank = member->value.kind == JSON_STRING && !*word.text;
    if (blank && word.exact && key->type != VALUE_INTEGER) {
        if (key->refuses_blank || key->words[DIALECT_NANO])
            REPORT(member, FINDING_FORGIVEN, key->refuses_blank ? FOR_FULL : FOR_NANO, "%s",
                   "is empty; give it a value or remove the key");
        return strdup("");
    }
    if (blank || member->value.kind == JSON_NULL) {
        REPORT(member, FINDING_FORGIVEN, FOR_BOTH, "%s",
               "has no value; give one or remove the key");
        return NULL;
    }
    switch (key->type) {
    case VALUE_SWITCH:
    case VALUE_CHOICE:
        return read_word(key, member);
    case VALUE_LIST:
        return read_list(key, member);
    case VALUE_INTEGER:
        return read_integer(key, member);
    case VALUE_MEGABYTES:
        return read_megabytes(key, member);
    default:
        if (member->value.kind != JSON_NUMBER)
            return config_value_text(member);
        REPORT(member, FINDING_FORGIVEN, key->refuses_blank ? FOR_BOTH : FOR_NANO,
               "is a number; write \"%s\"", word.text);
        return strdup(word.text);
    }
}

char *config_value_folder(const char *base, const char *path, const char *at,
                          struct findings *findings)
{
    if ((size_t)slice_trim(path, strlen(path)).length != strlen(path) ||
        strstr(path, FULL_WIDTH_SLASH))
        findings_add(findings, FINDING_MISLEADING, FOR_BOTH, at,
                     "the space at an end of \"%s\", or a full-width slash in it, is part of a "
                     "folder's name; retype the path",
                     path);
    const char *home = getenv("HOME");
    bool in_home = home && *home && path[0] == '~' && (path[1] == '/' || !path[1]);
    struct buffer expanded = {0};
    if (base && *(in_home ? home : path) != '/')
        buffer_format(&expanded, "%s/", base);
    buffer_format(&expanded, "%s%s", in_home ? home : "", path + in_home);
    char *absolute = expanded.failed ? NULL : path_absolute(expanded.data);
    if (!absolute)
        findings_add(findings, FINDING_ERROR, FOR_BOTH, at,
                     "cannot place \"%s\" in the working folder: %s; give an absolute path", path,
                     strerror(errno));
    buffer_free(&expanded);
    return absolute;
}
