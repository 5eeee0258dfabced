/* The journal: one file of JSON Lines for each process, with one write for each event.
 * ge_prof/schemas/journal.json describes the lines.
 *
 * Adding an event only queues it, so that may be done under any lock. It is written by the next
 * journal_flush, which the exported calls make once they hold none.
 *
 * Loads made before it opens are written when it does: all that are still loaded, and the last
 * 1,024 that failed or were unloaded. At 16 MB it becomes ….old.jsonl, in place of the one
 * before, and the new file starts with the models that are loaded. A disk that stalls holds up
 * only the load that met it: other calls wait 0.1 s at most, and up to 4 MB of their events
 * queue. Whatever is lost in these ways is counted as dropped.
 *
 * The process holds an F_OFD_SETLK lock on the file, which shows that it is alive. */
#ifndef GE_PROF_JOURNAL_H
#define GE_PROF_JOURNAL_H

#include "recorder/journal/journal_file.h"

#include <pthread.h>

/* These wait for the disk, and need the session's lock. The first opens this process's file in
 * absolute `folder`, and returns 0 or an errno value. */
int journal_open(const char *folder);
void journal_close(void);
/* Closes it and, if journal_open made it, removes it with the folders made for it. */
void journal_discard(void);

/* A number that is new for each new file, or 0 while the journal is closed. */
uint32_t journal_file_number(void);

/* Adds an event. `members` is JSON with a comma before each member; it is freed. */
void journal_add(const char *event, struct instant when, struct buffer *members);

/* Writes what is queued. If another thread is writing, it waits for that one for 0.1 s at most, and
 * not at all once the disk is known to be stalled. */
void journal_flush(void);

/* For the keeper: takes back the lock that shows us alive, if the host has closed it. Returns
 * whether the file had been deleted, and has been made anew. */
bool journal_tend(void);

static inline void journal_flush_at_end(const int *unused)
{
    (void)unused;
    journal_flush();
}

/* Flushes when the enclosing block ends. */
#define FLUSH_JOURNAL const int flusher __attribute__((cleanup(journal_flush_at_end), unused)) = 0

/* If the file is full, has it set aside in place of the one before. The caller then adds what it
 * wants the new file to start with, and calls journal_end_preamble. */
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
