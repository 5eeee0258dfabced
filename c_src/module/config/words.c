#include "module/config/words.h"

#include "text/utf8.h"

#include <string.h>
#include <strings.h>

struct slice slice_trim(const char *start, size_t length)
{
    const char *end = start + length, *first = NULL, *last = start;
    for (const char *at = start; at < end;) {
        size_t space = json_space_length(at);
        if (!space && !first)
            first = at;
        at += space ? space : 1;
        if (!space)
            last = at;
    }
    return first ? (struct slice){first, (int)(last - first)} : (struct slice){start, 0};
}

struct word word_of(struct json_token token)
{
    struct buffer text = {0};
    json_token_text(token, &text);
    struct slice trimmed = slice_trim(buffer_text(&text), text.size);
    size_t left = (size_t)trimmed.length;
    struct word word = {.exact = token.kind == JSON_STRING && left == text.size};
    utf8_copy_clean(word.text, sizeof word.text - 1, &trimmed.start, &left);
    buffer_free(&text);
    return word;
}

/* Takes the next word off the list. */
static struct slice next_word(const char **list)
{
    struct slice word = {*list, (int)strcspn(*list, ",")};
    *list += word.length;
    *list += strspn(*list, ", ");
    return word;
}

struct slice words_find(const char *list, struct slice word)
{
    while (*list) {
        struct slice candidate = next_word(&list);
        if (candidate.length == word.length &&
            strncasecmp(candidate.start, word.start, (size_t)word.length) == 0)
            return candidate;
    }
    return (struct slice){NULL, 0};
}

bool word_is(const struct word *word, const char *wanted)
{
    return strcasecmp(word->text, wanted) == 0;
}

int word_truth(const struct word *word)
{
    struct slice text = {word->text, (int)strlen(word->text)};
    if (words_find("on, true, yes, 1", text).start)
        return 1;
    return words_find("off, false, no, 0", text).start ? 0 : -1;
}

static unsigned least(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return (a | 0x20) == (b | 0x20);
}

/* Edits between two words, where swapping neighbours is one edit. */
static unsigned distance(struct slice a, struct slice b)
{
    unsigned rows[3][WORD_SIZE + 1] = {{0}};
    for (int i = 0; i <= a.length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (int j = 0; j <= b.length; j++) {
            if (!i || !j) {
                row[j] = (unsigned)(i + j);
                continue;
            }
            row[j] = least(least(above[j], row[j - 1]) + 1,
                           above[j - 1] + !same_letter(a.start[i - 1], b.start[j - 1]));
            if (i > 1 && j > 1 && same_letter(a.start[i - 1], b.start[j - 2]) &&
                same_letter(a.start[i - 2], b.start[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.length % 3][b.length];
}

void guess_among(struct guess *guess, const char *list)
{
    enum { LETTERS_PER_EDIT = 3, MAX_EDITS = 3 };
    struct slice typed = {guess->typed, (int)strnlen(guess->typed, WORD_SIZE)};
    while (*list) {
        struct slice candidate = next_word(&list);
        int allowed = (int)least((unsigned)(candidate.length + 1) / LETTERS_PER_EDIT, MAX_EDITS);
        if (typed.length > candidate.length + allowed || typed.length < candidate.length - allowed)
            continue;
        unsigned edits = distance(typed, candidate);
        if (edits <= (unsigned)allowed && (!guess->best.start || edits < guess->distance)) {
            guess->best = candidate;
            guess->distance = edits;
        }
    }
}
