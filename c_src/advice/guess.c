#include "advice/guess.h"

#include <string.h>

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
        struct slice candidate = words_next(&list);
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
