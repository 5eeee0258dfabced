/* Adds the records of records.h to a buffer. */
#ifndef GE_PROF_MONITOR_WRITER_H
#define GE_PROF_MONITOR_WRITER_H

#include "core/base/buffer.h"
#include "recorder/monitor/layout.h"

/* Adds `head`, which begins a struct of `size` bytes. What is added up to writer_end belongs to it.
 */
size_t writer_begin(struct buffer *out, uint16_t type, const void *head, size_t size);
void writer_end(struct buffer *out, size_t begun);

/* It works out `octaves` and `width`. */
void writer_add_counts(struct buffer *out, CountsRecord record, const char *name, const char *path,
                       const uint64_t buckets[BUCKETS]);

#endif
