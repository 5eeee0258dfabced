/* Finds the word that a mistyped one was meant to be. */
#ifndef GE_PROF_ADVICE_GUESS_H
#define GE_PROF_ADVICE_GUESS_H

#include "core/config/words.h"

/* Start it as {.typed = ...}. */
struct guess {
    const char *typed;
    struct slice best;
    unsigned distance;
};

void guess_among(struct guess *guess, const char *list);

#endif
