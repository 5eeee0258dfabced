/* The sum of the totals that have been pruned from a folder, so that its counters never fall. */
#ifndef GE_PROF_ARCHIVE_H
#define GE_PROF_ARCHIVE_H

#include <stdint.h>

/* Adds the totals of that name, unless it has lately done so. The caller has the folder's turn to
 * do this. Returns 0 or an errno value. */
int archive_add(int folder, const char *name);

uint64_t archive_size(const char *folder);

#endif
