#include "core/base/json.h"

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

static bool fail_on_token(struct checker *checker, const char *wanted)
{
    struct json_token token = checker->document->refused = checker->token;
    checker->document->before_refused = checker->previous;
    checker->document->starts_no_token = token.kind == JSON_INVALID && !checker->lexer.problem;
    if (token.kind == JSON_END)
        return fail(checker, token.start, "the text ends where %s should follow; it is cut short",
                    wanted);
    if (token.kind == JSON_INVALID && checker->lexer.problem)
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
