/* What ge_prof has made in a folder: captures, and processes' own files. Nothing here follows a
 * link, or counts or deletes a file that anyone else has put there. */
#ifndef GE_PROF_INVENTORY_H
#define GE_PROF_INVENTORY_H

#include <stdbool.h>
#include <stdint.h>

struct inventory_item {
    const char *folder;
    char name[96];
    uint64_t size, modified_ns; /* what it takes on the disk; the latest of its files' times */
};

/* Describes an entry of a folder, or returns false if it is not ours. */
bool inventory_measure(int folder, struct inventory_item *item);

/* Whether a process may still write to it. */
bool inventory_is_live(int folder, const struct inventory_item *item);

/* Returns 0 or an errno value. That another process has deleted it first is no error. */
int inventory_delete(int folder, const struct inventory_item *item);

#endif
