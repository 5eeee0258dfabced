/* Files and folders, made the way a guest in another's process should. Functions that return an
 * int return 0 or an errno value, unless they say otherwise. */
#ifndef GE_PROF_FILES_H
#define GE_PROF_FILES_H

#include "posix/descriptor.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FOLDER_MODE 0750

/* Creates absolute `path` with its parents and checks that files can be made in it. *made counts
 * the levels that are new; a failure leaves none. */
int folder_prepare(const char *path, int *made);

/* Removes the last `made` levels of `path`, where they are empty. */
void folder_unmake(const char *path, int made);

/* Opens for writing, creating it if need be. Returns the descriptor, or -1 with errno set. */
int file_open(struct descriptor *file, int folder, const char *name, int more_flags);

/* Whether a file may reach `size` bytes. Going past RLIMIT_FSIZE would raise SIGXFSZ. */
bool file_size_allowed(uint64_t size);

/* Writes all of `data` at `offset`. On failure, a part may have been written. */
int file_write_at(int fd, uint64_t offset, const void *data, size_t size);

/* Writes all of `data` at `end`, the file's size, or none of it. ENOENT if the file was deleted. */
int file_append(int fd, uint64_t end, const void *data, size_t size);

/* Makes or replaces a small file. A failure leaves none. */
int file_save(int folder, const char *name, const void *data, size_t size);

/* The same by way of "<name>~", so that readers see the old text or the new. A failure leaves the
 * old. */
int file_replace(int folder, const char *name, const void *data, size_t size);

/* Reads the start of a regular file, and ends it with a NUL. Returns false if there is none. */
bool file_read_start(int folder, const char *name, char *text, size_t room);

/* Fills `out` with `count` random capital letters and a terminator. */
void random_letters(char *out, size_t count);

#endif
