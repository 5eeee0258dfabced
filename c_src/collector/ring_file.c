#include "collector/ring_file.h"

#include "posix/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SHM_FOLDER "/dev/shm/"
#define NAME_PREFIX "ge_prof_ring_"
#define RING_SIZE (RING_HEADER_SIZE + (size_t)RING_BLOCKS * RING_BLOCK_SIZE)
enum { SET_UP_GRACE_S = 60, NAME_LETTERS = 12 };

_Static_assert(sizeof(RingHeader) <= RING_HEADER_SIZE, "the header fits its place");
_Static_assert(sizeof(RingBlock) == RING_BLOCK_SIZE, "blocks have no padding");

static int map(struct ring_file *file)
{
    int flags = MAP_POPULATE | (file->fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
    char *memory = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, flags, file->fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    /* A child's copy of the mapping would keep the lock, and so hide its parent's death. */
    madvise(memory, RING_SIZE, MADV_DONTFORK);
    file->header = (RingHeader *)memory;
    file->blocks = (RingBlock *)(memory + RING_HEADER_SIZE);
    return 0;
}

static int open_named(const struct ring_file *file, int flags)
{
    char path[sizeof SHM_FOLDER + sizeof file->name];
    (void)snprintf(path, sizeof path, SHM_FOLDER "%s", file->name);
    return open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, FILE_MODE);
}

static void release(struct ring_file *file)
{
    if (file->header)
        munmap(file->header, RING_SIZE);
    ring_file_forget(file);
}

void ring_file_forget(struct ring_file *file)
{
    int fd = file->fd;
    *file = (struct ring_file){.fd = -1};
    if (fd >= 0)
        close(fd);
}

void ring_file_delete(struct ring_file *file)
{
    char path[sizeof SHM_FOLDER + sizeof file->name];
    (void)snprintf(path, sizeof path, SHM_FOLDER "%s", file->name);
    if (file->fd >= 0)
        unlink(path);
    release(file);
}

static int create_shared(struct ring_file *file)
{
    if (!file_size_allowed(RING_SIZE))
        return EFBIG;
    char letters[NAME_LETTERS + 1];
    random_letters(letters, NAME_LETTERS);
    (void)snprintf(file->name, sizeof file->name, NAME_PREFIX "%d_%s", (int)getpid(), letters);
    file->fd = open_named(file, O_CREAT | O_EXCL);
    if (file->fd < 0)
        return errno;
    int error;
    do { /* Without the pages reserved, a full /dev/shm would later raise SIGBUS. */
        error = flock(file->fd, LOCK_EX) == 0 ? posix_fallocate(file->fd, 0, RING_SIZE) : errno;
    } while (error == EINTR);
    return error ? error : map(file);
}

int ring_file_create(struct ring_file *file, const char *folder, int *shm_error)
{
    *file = (struct ring_file){.fd = -1};
    *shm_error = create_shared(file);
    if (*shm_error) {
        ring_file_delete(file);
        int error = map(file);
        if (error)
            return error;
    }
    (void)snprintf(file->header->folder, sizeof file->header->folder, "%s", folder);
    file->header->version = RING_VERSION;
    __atomic_store_n(&file->header->magic, RING_MAGIC, __ATOMIC_RELEASE);
    return 0;
}

/* Returns whether the ring can be deleted. */
static bool visit(struct ring_file *file, bool (*rescue)(struct ring_file *))
{
    struct stat status;
    if (fstat(file->fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return false;
    if (flock(file->fd, LOCK_EX | LOCK_NB) != 0)
        return false;
    /* Its owner may have finished with it between our open and our lock. */
    if (fstat(file->fd, &status) != 0 || status.st_nlink == 0)
        return false;
    uint64_t magic = 0;
    if (pread(file->fd, &magic, sizeof magic, 0) < 0)
        return false;
    if (magic == 0) /* never used, or so new that its maker has yet to lock it */
        return time(NULL) - status.st_mtime > SET_UP_GRACE_S;
    if (magic != RING_MAGIC || (size_t)status.st_size != RING_SIZE || map(file) != 0)
        return false;
    uint32_t version = file->header->version; /* every released one is taken */
    return version >= 1 && version <= RING_VERSION && rescue(file);
}

void ring_file_each_orphan(bool (*rescue)(struct ring_file *file))
{
    DIR *folder = opendir(SHM_FOLDER);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct ring_file file = {0};
        size_t length = strlen(entry->d_name);
        if (strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 ||
            length >= sizeof file.name)
            continue;
        memcpy(file.name, entry->d_name, length + 1);
        file.fd = open_named(&file, 0);
        if (file.fd >= 0 && visit(&file, rescue))
            ring_file_delete(&file);
        else
            release(&file);
    }
    closedir(folder);
}
