#include "core/config/values.h"

#include "core/base/paths.h"
#include "core/config/words.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(member, format, ...)                                                                  \
    findings_add((member)->findings, FINDING_ERROR, FOR_BOTH, (member)->value.start,               \
                 "\"%s\" " format, (member)->name, __VA_ARGS__)

char *config_value_refuse(const struct config_member *member, const char *wanted)
{
    struct word word = word_of(member->value);
    int kind = member->value.kind;
    const char *quote = kind == JSON_STRING ? "\"" : "";
    const char *shown = kind == JSON_OBJECT  ? "an object"
                        : kind == JSON_ARRAY ? "a list"
                                             : word.text;
    FAIL(member, "cannot be %s%s%s; use %s", quote, shown, quote, wanted);
    return NULL;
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
        config_value_refuse(member, buffer_text(&wanted));
        buffer_free(&wanted);
        return NULL;
    }
    return known.start ? strndup(known.start, (size_t)known.length) : config_value_text(member);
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
        if (item.length)
            buffer_format(&clean, "%s%.*s", clean.size ? "," : "", item.length,
                          known.start ? known.start : item.start);
    }
    free(text);
    return buffer_take(&clean);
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

static char *read_integer(const struct config_member *member)
{
    struct word word = word_of(member->value);
    int64_t number;
    const char *rest = parse_whole(word.text, &number);
    if (!rest || *rest)
        return config_value_refuse(member, "a whole number");
    struct buffer text = {0};
    buffer_format(&text, "%" PRId64, number);
    return buffer_take(&text);
}

/* Not with strtod, which follows the host's locale. */
int64_t config_megabytes(const char *text)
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

static char *read_megabytes(const struct config_member *member)
{
    struct word word = word_of(member->value);
    int64_t number = config_megabytes(word.text);
    if (number < 1 || number > UINT32_MAX)
        return config_value_refuse(member, "a size such as \"500MB\"");
    struct buffer clean = {0};
    buffer_format(&clean, "%" PRId64 "MB", number);
    return buffer_take(&clean);
}

char *config_value_text(const struct config_member *member)
{
    if (member->value.kind != JSON_STRING)
        return config_value_refuse(member, "text in double quotes");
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
    FAIL(member, "%s", problem ? problem : "does not fit in memory");
    return NULL;
}

bool config_value_flag(const struct config_member *member)
{
    struct word word = word_of(member->value);
    if (word_truth(&word) < 0 && member->value.kind != JSON_NULL)
        FAIL(member, "cannot be \"%s\"; use true or false", word.text);
    return word_truth(&word) > 0;
}

char *config_value_read(const struct config_key *key, const struct config_member *member)
{
    struct word word = word_of(member->value);
    bool blank = member->value.kind == JSON_STRING && !*word.text;
    if (blank && word.exact && key->type != VALUE_INTEGER)
        return strdup("");
    if (blank || member->value.kind == JSON_NULL)
        return NULL;
    switch (key->type) {
    case VALUE_SWITCH:
    case VALUE_CHOICE:
        return read_word(key, member);
    case VALUE_LIST:
        return read_list(key, member);
    case VALUE_INTEGER:
        return read_integer(member);
    case VALUE_MEGABYTES:
        return read_megabytes(member);
    default:
        return member->value.kind == JSON_NUMBER ? strdup(word.text) : config_value_text(member);
    }
}

char *config_value_folder(const char *base, const char *path, const char *at,
                          struct findings *findings)
{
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
