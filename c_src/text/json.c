#include "text/json.h"

#include "text/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct checker {
    struct json_lexer lexer;
    struct json_token token, previous;
    struct json_document *document;
};

PRINTF_LIKE(3) static bool fail(struct checker *checker, const char *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(checker->document->error, sizeof checker->document->error, format, arguments);
    va_end(arguments);
    checker->document->error_at = at;
    return false;
}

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

static bool is_look_alike(uint32_t character)
{
    return is_curly_quote(character) ||
           (narrow_form(character) && strchr("\",:{}[]", narrow_form(character)));
}

static bool fail_on_character(struct checker *checker, const char *at)
{
    uint32_t c;
    int length = (int)utf8_decode(at, UTF8_MAX_BYTES, &c);
    if (!length)
        return fail(checker, at, "byte 0x%02X is not UTF-8; save the file as UTF-8", c);
    if (is_curly_quote(c))
        return fail(checker, at, "a curly quote %.*s (U+%04X); use a straight \"", length, at, c);
    if (narrow_form(c))
        return fail(checker, at, "a full-width %.*s (U+%04X); use the ASCII %c", length, at, c,
                    narrow_form(c));
    if (c == '\'')
        return fail(checker, at, "a single quote; use double quotes");
    if (c > ' ' && c < 0x7F)
        return fail(checker, at, "an unexpected %c; remove it", (int)c);
    return fail(checker, at, "an unexpected character U+%04X; remove it or put it in quotes", c);
}

/* A string closed by a look-alike runs on, so the error shows later than its cause. */
static const char *find_look_alike(const char *string)
{
    for (const char *at = string + 1; *at && !strchr("\"\r\n", *at); at++) {
        uint32_t character;
        if (utf8_decode(at, UTF8_MAX_BYTES, &character) && is_look_alike(character))
            return at;
    }
    return NULL;
}

static bool fail_on_token(struct checker *checker, const char *wanted)
{
    struct json_token token = checker->token, before = checker->previous;
    if (token.kind == JSON_END)
        return fail(checker, token.start, "the text ends where %s should follow; it is cut short",
                    wanted);
    if (token.kind == JSON_INVALID && !checker->lexer.problem)
        return fail_on_character(checker, token.start);
    const char *curly = NULL;
    if (before.kind == JSON_STRING && before.end == token.start)
        curly = find_look_alike(before.start);
    if (!curly && token.kind == JSON_INVALID && *token.start == '"')
        curly = find_look_alike(token.start);
    if (curly)
        return fail_on_character(checker, curly);
    if (token.kind == JSON_INVALID)
        return fail(checker, token.start, "%s", checker->lexer.problem);
    return fail(checker, token.start, "this is not valid JSON; %s should come here", wanted);
}

static void step(struct checker *checker)
{
    checker->previous = checker->token;
    checker->token = json_token_next(&checker->lexer);
}

static bool accept(struct checker *checker, int kind)
{
    if (checker->token.kind != kind)
        return false;
    step(checker);
    return true;
}

static bool check_value(struct checker *checker, int depth)
{
    struct json_token first = checker->token;
    if (first.kind >= JSON_STRING && first.kind <= JSON_NULL)
        return accept(checker, first.kind);
    if (first.kind != JSON_OBJECT && first.kind != JSON_ARRAY)
        return fail_on_token(checker, "a value");
    if (depth == JSON_MAX_DEPTH)
        return fail(checker, first.start, "nested past the depth limit of %d; flatten it",
                    JSON_MAX_DEPTH);

    bool object = first.kind == JSON_OBJECT;
    int closer = object ? '}' : ']';
    step(checker);
    while (!accept(checker, closer)) {
        if (object && !accept(checker, JSON_STRING))
            return fail_on_token(checker, "a key in double quotes or }");
        if (object && !accept(checker, ':'))
            return fail_on_token(checker, "a colon");
        if (!check_value(checker, depth + 1))
            return false;
        if (checker->token.kind == closer)
            continue;
        if (!accept(checker, ','))
            return fail_on_token(checker, object ? "a comma or }" : "a comma or ]");
        if (checker->token.kind == closer)
            json_take_liberty(&checker->lexer, JSON_TRAILING_COMMA, checker->previous.start);
    }
    return true;
}

bool json_check(const char *text, struct json_document *document)
{
    struct checker checker = {.lexer = {.at = text}, .document = document};
    step(&checker);
    *document = (struct json_document){.root = checker.token};
    bool sound = checker.token.kind == JSON_END || check_value(&checker, 0);
    if (sound && checker.token.kind == JSON_INVALID)
        sound = fail_on_token(&checker, "nothing");
    else if (sound && checker.token.kind != JSON_END)
        sound = fail(&checker, checker.token.start,
                     "more text follows the end of the document; keep all keys inside one { }");
    memcpy(document->liberty, checker.lexer.liberty, sizeof document->liberty);
    return sound;
}

bool json_next_look_alike(struct json_document *document)
{
    enum { MAX_OTHER_ERRORS = 16 };
    uint32_t character;
    size_t length = utf8_decode(document->error_at, UTF8_MAX_BYTES, &character);
    if (!length || !is_look_alike(character))
        return false;
    struct checker checker = {.lexer = {.at = document->error_at + length}, .document = document};
    for (int others = 0; others < MAX_OTHER_ERRORS;) {
        struct json_token token = json_token_next(&checker.lexer);
        if (token.kind == JSON_END)
            return false;
        if (token.kind != JSON_INVALID)
            continue;
        if (utf8_decode(token.start, UTF8_MAX_BYTES, &character) && is_look_alike(character))
            return !fail_on_character(&checker, token.start);
        /* What stands between curly quotes is bare text. */
        checker.lexer.at = token.start + 1;
        while (*checker.lexer.at > ' ' && *checker.lexer.at < 0x7F &&
               !strchr("\",:", *checker.lexer.at))
            checker.lexer.at++;
        others++;
    }
    return false;
}

static int depth_change(int kind)
{
    return (kind == '{' || kind == '[') - (kind == '}' || kind == ']');
}

struct json_lexer json_enter(struct json_token container)
{
    return (struct json_lexer){.at = container.end};
}

bool json_next(struct json_lexer *inside, struct json_token *key, struct json_token *value)
{
    *value = json_token_next(inside);
    if (value->kind == ',')
        *value = json_token_next(inside);
    if (depth_change(value->kind) < 0)
        return false;
    if (key) {
        *key = *value;
        json_token_next(inside);
        *value = json_token_next(inside);
    }
    for (int depth = depth_change(value->kind); depth > 0;)
        depth += depth_change(json_token_next(inside).kind);
    return true;
}

static void write_token(struct json_token token, struct buffer *out)
{
    static const char *const words[] = {"true", "false", "null"};
    if (token.kind == JSON_STRING) {
        struct buffer text = {0};
        json_token_text(token, &text);
        buffer_add_json_bytes(out, buffer_text(&text), text.size);
        out->failed |= text.failed;
        buffer_free(&text);
    } else if (token.kind >= JSON_TRUE && token.kind <= JSON_NULL) {
        buffer_add_text(out, words[token.kind - JSON_TRUE]);
    } else {
        json_token_text(token, out);
    }
}

void json_write(struct json_token value, struct buffer *out)
{
    struct json_lexer lexer = json_enter(value);
    write_token(value, out);
    for (int depth = depth_change(value.kind); depth > 0;) {
        struct json_token token = json_token_next(&lexer);
        if (token.kind == ',') {
            token = json_token_next(&lexer);
            if (depth_change(token.kind) >= 0)
                buffer_add_text(out, ",");
        }
        write_token(token, out);
        depth += depth_change(token.kind);
    }
}
