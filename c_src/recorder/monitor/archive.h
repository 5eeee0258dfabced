/* The sum of the totals that have been pruned from a folder, so that its counters never fall. */
#ifndef GE_PROF_MONITOR_ARCHIVE_H
#define GE_PROF_MONITOR_ARCHIVE_H

#include "core/base/buffer.h"

#include <stdint.h>

/* Adds the totals of that name, unless it has lately done so. The caller has the folder's turn to
 * do this. Returns 0 or an errno value. */
int archive_add(int folder, const char *name);

/* That, on the files' bytes. Whatever is damaged adds nothing. Leaves `out` empty if it has them.
 */
void archive_merge(const struct buffer *archive, const struct buffer *totals, const char *name,
                   struct buffer *out);

uint64_t archive_size(const char *folder);

#endif
