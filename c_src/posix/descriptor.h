/* A descriptor that the host may close at any time, and then reuse for a file of its own.
 *
 * Each use first checks that it still leads to our file. It is also kept among high numbers, which
 * the host reuses last, so that the check cannot go stale, and 0 to 2 stay free. */
#ifndef GE_PROF_DESCRIPTOR_H
#define GE_PROF_DESCRIPTOR_H

#include <dirent.h>
#include <sys/types.h>

#define FILE_MODE 0640

/* All zero stands for none. */
struct descriptor {
    int fd;
    dev_t device;
    ino_t inode;
};

/* As openat, with FILE_MODE, and closed on exec. Returns the number, or -1 with errno set. */
int descriptor_open(struct descriptor *descriptor, int folder, const char *name, int flags);

/* The number, or -1 if there is none or it is no longer ours. */
int descriptor_get(struct descriptor *descriptor);

void descriptor_close(struct descriptor *descriptor);

/* As opendir, on a high number. */
DIR *descriptor_list(int parent, const char *path, int more_flags);

#endif
