#include "core/base/json_token.h"

#include "core/base/utf8.h"

#include <string.h>
#include <strings.h>

static const char ESCAPE_LETTERS[] = "\"\\/bfnrt";
static const char ESCAPE_VALUES[] = "\"\\/\b\f\n\r\t";
enum { UNIT_ESCAPE_LENGTH = 6 }; /* backslash, u, four digits */

void json_take_liberty(struct json_lexer *lexer, enum json_liberty liberty, const char *at)
{
    if (!lexer->liberty[liberty])
        lexer->liberty[liberty] = at;
}

static bool is_json_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

size_t json_space_length(const char *text)
{
    if (is_json_space(*text) || *text == '\f' || *text == '\v' || *text == '\x1A')
        return 1; /* 0x1A ends files from some DOS-era editors */
    uint32_t c;
    /* The terminator is never a continuation byte, so decoding cannot run past it. */
    size_t length = utf8_decode(text, UTF8_MAX_BYTES, &c);
    bool space = c == 0xA0 || (c >= 0x2000 && c <= 0x200B) || c == 0x202F || c == 0x3000;
    return space || c == 0xFEFF ? length : 0;
}

/* Returns false, at the comment's start, if a block comment never ends. */
static bool skip_filler(struct json_lexer *lexer)
{
    for (;;) {
        while (is_json_space(*lexer->at))
            lexer->at++;
        const char *at = lexer->at;
        size_t space = json_space_length(at);
        if (space) {
            lexer->at += space;
        } else if (at[0] == '#' || (at[0] == '/' && at[1] == '/')) {
            while (*lexer->at && *lexer->at != '\r' && *lexer->at != '\n')
                lexer->at++;
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = at + 2;
            while (*end && !(end[0] == '*' && end[1] == '/'))
                end++;
            if (!*end)
                return false;
            lexer->at = end + 2;
        } else {
            return true;
        }
        json_take_liberty(lexer, space ? JSON_ODD_SPACE : JSON_COMMENT, at);
    }
}

static struct json_token invalid(struct json_lexer *lexer, const char *at, const char *problem)
{
    lexer->problem = problem;
    return (struct json_token){JSON_INVALID, at, at};
}

static struct json_token advance(struct json_lexer *lexer, int kind, const char *end)
{
    struct json_token token = {kind, lexer->at, end};
    lexer->at = end;
    return token;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool read_unit_escape(const char *at, uint32_t *unit)
{
    if (at[0] != '\\' || at[1] != 'u')
        return false;
    *unit = 0;
    for (int i = 2; i < UNIT_ESCAPE_LENGTH; i++) {
        int letter = at[i] | 0x20;
        if (!is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return false;
        *unit = *unit << 4 | (uint32_t)(is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return true;
}

/* Returns the escape's length, or 0 if it is not one. A lone surrogate is returned as it is. */
static size_t read_escape(const char *at, uint32_t *character)
{
    const char *letter = at[1] ? strchr(ESCAPE_LETTERS, at[1]) : NULL;
    if (letter) {
        *character = (unsigned char)ESCAPE_VALUES[letter - ESCAPE_LETTERS];
        return 2;
    }
    uint32_t low;
    if (!read_unit_escape(at, character))
        return 0;
    if (!read_unit_escape(at + UNIT_ESCAPE_LENGTH, &low) || !utf16_join(*character, low))
        return UNIT_ESCAPE_LENGTH;
    *character = utf16_join(*character, low);
    return (size_t)2 * UNIT_ESCAPE_LENGTH;
}

static struct json_token read_string(struct json_lexer *lexer)
{
    const char *at = lexer->at + 1;
    while (*at != '"') {
        uint32_t character;
        if (*at == '\0' || *at == '\n' || *at == '\r')
            return invalid(lexer, lexer->at, "this string does not end on its line; add a \"");
        if ((unsigned char)*at < ' ')
            return invalid(lexer, at, "a tab or control character in a string; remove it");
        bool escape = *at == '\\';
        size_t length =
            escape ? read_escape(at, &character) : utf8_decode(at, UTF8_MAX_BYTES, &character);
        if (escape && !length)
            return invalid(lexer, at, "this backslash starts no escape; write / in paths, or \\\\");
        if (!length || utf16_is_surrogate(character))
            json_take_liberty(lexer, JSON_NOT_UTF8, at);
        at += length ? length : 1;
    }
    return advance(lexer, JSON_STRING, at + 1);
}

/* NULL unless there is at least one digit. */
static const char *skip_digits(const char *at)
{
    if (!is_digit(*at))
        return NULL;
    while (is_digit(*at))
        at++;
    return at;
}

static bool is_word_byte(char c)
{
    return is_digit(c) || c == '_' || c == '.' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static struct json_token read_number(struct json_lexer *lexer)
{
    const char *at = lexer->at + (*lexer->at == '-');
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    if (!at || is_word_byte(*at))
        return invalid(lexer, lexer->at, "this is not a JSON number; put text in double quotes");
    return advance(lexer, JSON_NUMBER, at);
}

static struct json_token read_word(struct json_lexer *lexer)
{
    static const char *const words[] = {"true", "false", "null"};
    for (int i = 0; i < 3; i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(lexer->at, words[i], length) != 0 || is_word_byte(lexer->at[length]))
            continue;
        if (strncmp(lexer->at, words[i], length) != 0)
            json_take_liberty(lexer, JSON_WORD_CASE, lexer->at);
        return advance(lexer, JSON_TRUE + i, lexer->at + length);
    }
    return invalid(lexer, lexer->at, "text without quotes; put it in double quotes");
}

struct json_token json_token_next(struct json_lexer *lexer)
{
    if (!skip_filler(lexer))
        return invalid(lexer, lexer->at, "this comment never ends; close it with */");
    char first = *lexer->at;
    if (first == '\0')
        return advance(lexer, JSON_END, lexer->at);
    if (strchr("{}[]:,", first))
        return advance(lexer, first, lexer->at + 1);
    if (first == '"')
        return read_string(lexer);
    if (first == '-' || is_digit(first))
        return read_number(lexer);
    return is_word_byte(first) || first == '/' ? read_word(lexer) : invalid(lexer, lexer->at, NULL);
}

void json_token_text(struct json_token token, struct buffer *out)
{
    size_t quote = token.kind == JSON_STRING;
    const char *at = token.start + quote, *end = token.end - quote;
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        uint32_t character = 0;
        char encoded[UTF8_MAX_BYTES];
        buffer_add(out, at, (size_t)(escape - at));
        at = escape + read_escape(escape, &character);
        if (utf16_is_surrogate(character))
            character = UTF8_REPLACEMENT;
        buffer_add(out, encoded, utf8_encode(character, encoded));
    }
    buffer_add(out, at, (size_t)(end - at));
}
