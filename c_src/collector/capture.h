/* The open capture: its folder, its ring, and the thread that moves records from one to the other.
 * Callers hold the life-cycle lock. */
#ifndef GE_PROF_CAPTURE_H
#define GE_PROF_CAPTURE_H

#include "collector/drain.h"
#include "collector/folder.h"
#include "collector/settings.h"

/* Returns MSPROF_OK, or a failure with its cause noted and nothing left behind. `sieve` may be
 * NULL. */
int32_t capture_open(const struct settings *settings, const struct folder_part *host,
                     const struct sieve *sieve);

/* Writes every record whose report call has succeeded, and waits on no timer. */
void capture_close(void);

/* Closes a capture that never started, and removes its folder. */
void capture_discard(void);

/* NULL unless a capture is open. */
struct folder *capture_folder(void);

/* The newest capture's path, or "". */
char *capture_path(void);

/* In a forked child: the capture is its parent's. */
void capture_forget(void);

#endif
