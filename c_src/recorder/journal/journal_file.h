/* The journal's file. Callers take turns, and an int is 0 or an errno value. */
#ifndef GE_PROF_JOURNAL_FILE_H
#define GE_PROF_JOURNAL_FILE_H

#include "core/base/buffer.h"
#include "core/base/clocks.h"
#include "posix/descriptor.h"

#include <limits.h>

#define JOURNAL_TOKEN_SIZE 9

struct journal_file {
    struct descriptor descriptor;
    char path[PATH_MAX], token[JOURNAL_TOKEN_SIZE];
    int folders_made;
    bool is_open, is_new;
    uint64_t size, events, events_set_aside;
};

/* A failure leaves nothing behind. */
int journal_file_open(struct journal_file *file, const char *folder, const char *token);
void journal_file_close(struct journal_file *file);
void journal_file_discard(struct journal_file *file);

/* Opens and locks it again, if the host has closed its descriptor. */
int journal_file_check(struct journal_file *file);

/* Returns whether it had been deleted, and has been made anew. */
bool journal_file_replace_deleted(struct journal_file *file);

/* A failure is counted and logged. */
void journal_file_append(struct journal_file *file, const char *event, struct instant when,
                         const char *members);

/* Renames it in place of the one before, whose events are counted as dropped, and starts anew. */
void journal_file_rotate(struct journal_file *file);

#endif
