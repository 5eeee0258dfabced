#include "posix/descriptor.h"

#include "core/base/locks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HIGH = 200, ABOVE_STANDARD = 3 };

int descriptor_open(struct descriptor *descriptor, int folder, const char *name, int flags)
{
    *descriptor = (struct descriptor){0};
    int low = openat(folder, name, flags | O_CLOEXEC, FILE_MODE);
    if (low < 0)
        return -1;
    struct stat status;
    if (fstat(low, &status) != 0)
        return -1;
    int fd = fcntl(low, F_DUPFD_CLOEXEC, HIGH);
    if (fd < 0 && low >= ABOVE_STANDARD) {
        fd = low; /* the process is near its limit */
    } else {
        fd = fd < 0 ? fcntl(low, F_DUPFD_CLOEXEC, ABOVE_STANDARD) : fd;
        KEEP_ERRNO;
        /* The host may have put a file of its own there meanwhile, with dup2, which clears this. */
        if (fcntl(low, F_GETFD) == FD_CLOEXEC)
            close(low);
    }
    if (fd >= 0)
        *descriptor = (struct descriptor){fd, status.st_dev, status.st_ino};
    return descriptor_get(descriptor);
}

int descriptor_get(struct descriptor *descriptor)
{
    KEEP_ERRNO;
    struct stat status;
    if (descriptor->fd && fstat(descriptor->fd, &status) == 0 &&
        status.st_dev == descriptor->device && status.st_ino == descriptor->inode)
        return descriptor->fd;
    descriptor->fd = 0;
    return -1;
}

void descriptor_close(struct descriptor *descriptor)
{
    KEEP_ERRNO;
    int fd = descriptor_get(descriptor);
    descriptor->fd = 0;
    if (fd >= 0)
        close(fd);
}

DIR *descriptor_list(int parent, const char *path, int more_flags)
{
    struct descriptor folder;
    int fd = descriptor_open(&folder, parent, path, O_RDONLY | O_DIRECTORY | more_flags);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        descriptor_close(&folder);
    return listing;
}
