/* Keys and values as people type them. A word list is one string, such as "on, off". */
#ifndef GE_PROF_CONFIG_WORDS_H
#define GE_PROF_CONFIG_WORDS_H

#include "core/base/json.h"

#define WORD_SIZE 64

/* A token's text without surrounding spaces. Longer text is cut, and then matches nothing. */
struct word {
    char text[WORD_SIZE];
    bool exact; /* it was a string, with nothing to trim */
};

struct word word_of(struct json_token token);

/* A part of a longer string. */
struct slice {
    const char *start;
    int length;
};

struct slice slice_of(const char *text);
struct slice slice_trim(const char *start, size_t length);

/* Takes the next word off the list. */
struct slice words_next(const char **list);

/* The list's own spelling of `word`, matched in any letter case; its start is NULL if absent. */
struct slice words_find(const char *list, struct slice word);

/* Whether `word` is `wanted` in any letter case. */
bool word_is(const struct word *word, const char *wanted);

/* 1 for on, true, yes or 1; 0 for their opposites; otherwise -1. */
int word_truth(const struct word *word);

#endif
