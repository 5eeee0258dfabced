/* Reads back what the embedded collector and the module left on disk. */
#ifndef TESTS_STORED_H
#define TESTS_STORED_H

#include <stddef.h>

#define STORED_LOADS "unaging.additional.model_exeom"

size_t stored_count_paths(const char *pattern);

/* The slices of `stream` in every capture that `folders` matches, joined. Each slice must hold
 * whole records. The caller frees the result, which has a NUL after the last record. */
void *stored_read(const char *folders, const char *stream, size_t record_size, size_t *count);

size_t stored_count_loads(const char *folders);

#endif
