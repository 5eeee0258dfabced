/* Memory that outlives its process: a locked file in /dev/shm, which a later process can rescue. */
#ifndef GE_PROF_POSIX_SHARED_FILE_H
#define GE_PROF_POSIX_SHARED_FILE_H

#include "posix/descriptor.h"

#include <stddef.h>

#define SHM_FOLDER "/dev/shm/"

struct shared_file {
    void *memory;
    size_t room;                  /* what is mapped, which may be more than the file has yet */
    struct descriptor descriptor; /* its locks show the owner alive; the mapping holds them too */
    time_t touched;               /* of an orphan */
    char name[64];                /* in /dev/shm; empty for ordinary memory */
};

/* Maps `room` bytes, of which `size` can be used. Returns 0 or an errno value. Where it falls back
 * to ordinary memory, *shm_error says why. Its name is the prefix, the pid and `letters`; or random
 * ones, if that is NULL or taken. */
int shared_file_create(struct shared_file *file, const char *prefix, const char *letters,
                       size_t size, size_t room, int *shm_error);

/* Makes the bytes from `size` to `new_size` usable. Returns 0 or an errno value. */
int shared_file_grow(struct shared_file *file, size_t size, size_t new_size);

/* Keeps the file's time within a minute of now, so that it tells when the process died. */
void shared_file_touch(const struct shared_file *file, time_t *last);

enum rescue { RESCUE_DONE, RESCUE_LATER, RESCUE_DISK_REFUSES, RESCUE_NOT_KNOWN };

/* Calls `rescue` on each such file of this user's whose process has died, and deletes those that
 * are done. For 7 days it keeps the newest 8 of those for later, whose folders may be another
 * container's, and the newest 32 that a disk refuses; it returns how many more of the latter it
 * gave up. A file begins with eight bytes that are not zero once it is in use. */
unsigned shared_file_each_orphan(const char *prefix,
                                 enum rescue (*rescue)(const struct shared_file *file));

void shared_file_delete(struct shared_file *file);

/* In a forked child, which has the descriptor and not the mapping. */
void shared_file_forget(struct shared_file *file);

#endif
