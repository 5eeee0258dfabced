#include "posix/files.h"

#include "core/base/clocks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool copy_path(char copy[PATH_MAX], const char *path)
{
    size_t size = strlen(path) + 1;
    return size <= PATH_MAX && memcpy(copy, path, size);
}

static int check_folder(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (!S_ISDIR(status.st_mode))
        return ENOTDIR;
    return faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

int folder_prepare(const char *path, int *made)
{
    char partial[PATH_MAX];
    *made = 0;
    if (!copy_path(partial, path))
        return ENAMETOOLONG;
    int error = 0;
    for (char *end = partial; *end && !error;) {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = '\0';
        if (mkdir(partial, FOLDER_MODE) == 0) {
            ++*made;
        } else if (errno != EEXIST) {
            error = errno;
            if (access(partial, F_OK) == 0) /* some file systems say EACCES or EROFS first */
                error = 0;
        }
        if (error)
            *strrchr(partial, '/') = '\0';
        else
            *end = kept;
    }
    if (!error)
        error = check_folder(path);
    if (error) {
        folder_unmake(partial, *made);
        *made = 0;
    }
    return error;
}

void folder_unmake(const char *path, int made)
{
    char partial[PATH_MAX];
    if (!copy_path(partial, path))
        return;
    for (char *slash; made-- > 0 && rmdir(partial) == 0 && (slash = strrchr(partial, '/'));)
        *slash = '\0';
}

int file_open(struct descriptor *file, int folder, const char *name, int more_flags)
{
    return descriptor_open(file, folder, name, O_WRONLY | O_CREAT | O_NOFOLLOW | more_flags);
}

bool file_size_allowed(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
           size <= limit.rlim_cur;
}

int file_write_at(int fd, uint64_t offset, const void *data, size_t size)
{
    if (!file_size_allowed(offset + size))
        return EFBIG;
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return written ? errno : ENOSPC;
    }
    return 0;
}

int file_append(int fd, uint64_t end, const void *data, size_t size)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    if (status.st_nlink == 0)
        return ENOENT;
    int error = file_write_at(fd, end, data, size);
    if (error && ftruncate(fd, (off_t)end) != 0)
        return error; /* the next append overwrites the part that stayed */
    return error;
}

int file_save(int folder, const char *name, const void *data, size_t size)
{
    struct descriptor file;
    int fd = file_open(&file, folder, name, O_TRUNC);
    if (fd < 0)
        return errno;
    int error = file_write_at(fd, 0, data, size);
    descriptor_close(&file);
    if (error)
        unlinkat(folder, name, 0);
    return error;
}

int file_replace(int folder, const char *name, const void *data, size_t size)
{
    char draft[PATH_MAX];
    if ((size_t)snprintf(draft, sizeof draft, "%s~", name) >= sizeof draft)
        return ENAMETOOLONG;
    int error = file_save(folder, draft, data, size);
    return error || renameat(folder, draft, folder, name) == 0 ? error : errno;
}

bool file_read_start(int folder, const char *name, char *text, size_t room)
{
    struct descriptor file;
    int fd = descriptor_open(&file, folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    ssize_t size = fd < 0 ? -1 : pread(fd, text, room - 1, 0);
    descriptor_close(&file);
    text[size < 0 ? 0 : size] = '\0';
    return size >= 0;
}

void random_letters(char *out, size_t count)
{
    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed)
        seed = clock_raw_ns() * 0x9E3779B97F4A7C15u + (uint64_t)getpid();
    for (size_t i = 0; i < count; i++, seed /= 26)
        out[i] = (char)('A' + seed % 26);
    out[count] = '\0';
}
