/* Splits JSON into tokens, passing over the comments and odd spaces that people put in it. */
#ifndef GE_PROF_JSON_TOKEN_H
#define GE_PROF_JSON_TOKEN_H

#include "core/base/buffer.h"

/* Punctuation stands for itself: '{', '}', '[', ']', ':' and ','. */
enum json_kind {
    JSON_END = 0,
    JSON_OBJECT = '{',
    JSON_ARRAY = '[',
    JSON_STRING = 256,
    JSON_NUMBER,
    JSON_TRUE,
    JSON_FALSE,
    JSON_NULL,
    JSON_INVALID,
};

/* What this reader accepts and strict JSON does not. */
enum json_liberty {
    JSON_COMMENT,
    JSON_TRAILING_COMMA,
    JSON_ODD_SPACE,
    JSON_NOT_UTF8,  /* inside a string; the bytes are kept */
    JSON_WORD_CASE, /* True, FALSE, Null */
    JSON_LIBERTY_COUNT,
};

struct json_token {
    int kind;
    const char *start, *end;
};

struct json_lexer {
    const char *at;                          /* into NUL-terminated text */
    const char *liberty[JSON_LIBERTY_COUNT]; /* where each was first taken, or NULL */
    const char *problem; /* why the last token was JSON_INVALID; NULL if none starts there */
};

struct json_token json_token_next(struct json_lexer *lexer);

void json_take_liberty(struct json_lexer *lexer, enum json_liberty liberty, const char *at);

/* Adds a string token's value, or any other token's spelling. */
void json_token_text(struct json_token token, struct buffer *out);

/* The length of the space, ASCII or not, at the start of NUL-terminated `text`; or 0. */
size_t json_space_length(const char *text);

#endif
