#include "advice/look_alikes.h"

#include "core/base/utf8.h"

#include <string.h>

#define FAIL(...) findings_add(findings, FINDING_ERROR, FOR_BOTH, at, __VA_ARGS__)
enum { MAX_OTHER_ERRORS = 16 };

static bool is_curly_quote(uint32_t character)
{
    return (character >= 0x2018 && character <= 0x201F) || character == 0x300C ||
           character == 0x300D;
}

/* The ASCII punctuation that an input method's full-width character stands for, or 0. */
static int narrow_form(uint32_t character)
{
    if (character >= 0xFF01 && character <= 0xFF5E)
        return (int)(character - 0xFF01 + '!');
    return character == 0x3001 ? ',' : character == 0x3010 ? '[' : character == 0x3011 ? ']' : 0;
}

static bool is_look_alike(const char *at)
{
    uint32_t c;
    return utf8_decode(at, UTF8_MAX_BYTES, &c) &&
           (is_curly_quote(c) || (narrow_form(c) && strchr("\",:{}[]", narrow_form(c))));
}

static void explain_character(const char *at, struct findings *findings)
{
    uint32_t c;
    int length = (int)utf8_decode(at, UTF8_MAX_BYTES, &c);
    if (!length)
        FAIL("byte 0x%02X is not UTF-8; save the file as UTF-8", c);
    else if (is_curly_quote(c))
        FAIL("a curly quote %.*s (U+%04X); use a straight \"", length, at, c);
    else if (narrow_form(c))
        FAIL("a full-width %.*s (U+%04X); use the ASCII %c", length, at, c, narrow_form(c));
    else if (c == '\'')
        FAIL("a single quote; use double quotes");
    else if (c > ' ' && c < 0x7F)
        FAIL("an unexpected %c; remove it", (int)c);
    else
        FAIL("an unexpected character U+%04X; remove it or put it in quotes", c);
}

static const char *first_in(const char *string)
{
    for (const char *at = string + 1; *at && !strchr("\"\r\n", *at); at++)
        if (is_look_alike(at))
            return at;
    return NULL;
}

/* A string closed by a look-alike runs on, so the error shows later than its cause. */
static const char *cause_of(const struct json_document *failed)
{
    struct json_token token = failed->refused, before = failed->before_refused;
    if (failed->starts_no_token)
        return token.start;
    bool runs_on =
        token.kind != JSON_END && before.kind == JSON_STRING && before.end == token.start;
    const char *cause = runs_on ? first_in(before.start) : NULL;
    bool is_unclosed = token.kind == JSON_INVALID && *token.start == '"';
    return !cause && is_unclosed ? first_in(token.start) : cause;
}

static const char *next_after(const char *look_alike)
{
    struct json_lexer lexer = {.at = look_alike +
                                     utf8_decode(look_alike, UTF8_MAX_BYTES, &(uint32_t){0})};
    for (int others = 0; others < MAX_OTHER_ERRORS;) {
        struct json_token token = json_token_next(&lexer);
        if (token.kind == JSON_END)
            return NULL;
        if (token.kind != JSON_INVALID)
            continue;
        if (is_look_alike(token.start))
            return token.start;
        /* What stands between curly quotes is bare text. */
        lexer.at = token.start + 1;
        while (*lexer.at > ' ' && *lexer.at < 0x7F && !strchr("\",:", *lexer.at))
            lexer.at++;
        others++;
    }
    return NULL;
}

void look_alikes_explain(const struct json_document *failed, struct findings *findings)
{
    for (const char *at = cause_of(failed); at && !findings->left_out;
         at = is_look_alike(at) ? next_after(at) : NULL)
        explain_character(at, findings);
}
