/* What ge_prof has made in a folder: captures, and processes' own files. Nothing here follows a
 * link, or counts or deletes a file that anyone else has put there. */
#ifndef GE_PROF_HOLDINGS_H
#define GE_PROF_HOLDINGS_H

#include <stdbool.h>
#include <stdint.h>

struct holding {
    const char *folder;
    char name[96];
    uint64_t size, modified_ns; /* what it takes on the disk; the latest of its files' times */
};

/* Describes an entry of a folder, or returns false if it is not ours. */
bool holding_measure(int folder, struct holding *holding);

/* Whether a process may still write to it. */
bool holding_is_live(int folder, const struct holding *holding);

/* Returns 0 or an errno value. That another process has deleted it first is no error. */
int holding_delete(int folder, const struct holding *holding);

#endif
