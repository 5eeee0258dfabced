/* Reads JSON in place. There is no tree: json_check proves the text sound, and a value is then its
 * first token, from which the rest is read again on demand. Memory is constant. */
#ifndef GE_PROF_JSON_H
#define GE_PROF_JSON_H

#include "core/base/json_token.h"

#define JSON_MAX_DEPTH 64

struct json_document {
    struct json_token root; /* JSON_END if the text holds no value */
    const char *liberty[JSON_LIBERTY_COUNT];
    const char *error_at;
    char error[160];
    struct json_token refused, before_refused; /* where the error is a token's */
    bool starts_no_token;
};

/* Checks NUL-terminated `text`. On failure, `error` gives the cause and the remedy. */
bool json_check(const char *text, struct json_document *document);

/* Steps through an object's members, or an array's items with `key` NULL:
 *     for (struct json_lexer in = json_enter(object); json_next(&in, &key, &value);) */
struct json_lexer json_enter(struct json_token container);
bool json_next(struct json_lexer *inside, struct json_token *key, struct json_token *value);

/* Adds the value as strict JSON on one line, with as few escapes as possible. */
void json_write(struct json_token value, struct buffer *out);

#endif
