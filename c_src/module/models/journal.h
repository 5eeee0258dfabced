/* The journal: one file of JSON Lines for each process, with one write for each event.
 * ge_prof/schemas/journal.json describes the lines. */
#ifndef GE_PROF_JOURNAL_H
#define GE_PROF_JOURNAL_H

#include "text/buffer.h"

#include <pthread.h>
#include <stdint.h>

#define JOURNAL_TOKEN_SIZE 9

/* Opens this process's file in absolute `folder`. Returns 0 or an errno value. */
int journal_open(const char *folder);
void journal_close(void);
/* Closes it and, if journal_open made it, removes it with the folders made for it. */
void journal_discard(void);

/* A number that is new for each new file, or 0 while the journal is closed. */
uint32_t journal_file_number(void);

/* Adds an event. `members` is JSON with a comma before each member; it is freed. */
void journal_write(const char *event, uint64_t time_ns, struct buffer *members);

/* If the file is full, sets it aside in place of the one before and starts another. The caller
 * then writes what it wants the new file to start with, and calls journal_end_preamble. */
bool journal_rotate_if_full(void);
void journal_end_preamble(void);

void journal_capture_open(const char *collector, bool ours, const char *folder);
/* For a capture whose folder was not known when it opened. */
void journal_capture_folder(const char *folder);
void journal_capture_close(void);

/* Random letters that tell this process from any other, whatever its host and pid. */
void journal_process_token(char token[JOURNAL_TOKEN_SIZE]);

extern pthread_mutex_t journal_lock;
/* In a forked child. */
void journal_forget(void);

#endif
