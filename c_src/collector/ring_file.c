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
enum { SET_UP_GRACE_S = 60, NAME_LETTERS = 12, TOUCH_EVERY_S = 60 };
enum { MAX_KEPT = 8, MAX_KEPT_S = 7 * 24 * 3600 };

_Static_assert(sizeof(RingHeader) <= RING_HEADER_SIZE, "the header fits its place");
_Static_assert(sizeof(RingBlock) == RING_BLOCK_SIZE, "blocks have no padding");

static int map(struct ring_file *file, int fd)
{
    int flags = MAP_POPULATE | (fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
    char *memory = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    /* A child's copy of the mapping would keep the lock, and so hide its parent's death. */
    madvise(memory, RING_SIZE, MADV_DONTFORK);
    file->header = (RingHeader *)memory;
    file->blocks = (RingBlock *)(memory + RING_HEADER_SIZE);
    return 0;
}

struct ring_path {
    char text[sizeof SHM_FOLDER + sizeof((struct ring_file *)0)->name];
};

static struct ring_path path_of(const struct ring_file *file)
{
    struct ring_path path;
    (void)snprintf(path.text, sizeof path.text, SHM_FOLDER "%s", file->name);
    return path;
}

static int open_named(struct ring_file *file, int flags)
{
    return descriptor_open(&file->descriptor, AT_FDCWD, path_of(file).text,
                           O_RDWR | O_NOFOLLOW | O_NONBLOCK | flags);
}

static void release(struct ring_file *file)
{
    if (file->header)
        munmap(file->header, RING_SIZE);
    ring_file_forget(file);
}

void ring_file_forget(struct ring_file *file)
{
    descriptor_close(&file->descriptor);
    *file = (struct ring_file){0};
}

void ring_file_delete(struct ring_file *file)
{
    if (*file->name)
        unlink(path_of(file).text);
    release(file);
}

void ring_file_touch(const struct ring_file *file, time_t *last)
{
    time_t now = time(NULL);
    if (!*file->name || now / TOUCH_EVERY_S == *last / TOUCH_EVERY_S)
        return;
    *last = now;
    utimensat(AT_FDCWD, path_of(file).text, NULL, AT_SYMLINK_NOFOLLOW);
}

static int create_shared(struct ring_file *file)
{
    if (!file_size_allowed(RING_SIZE))
        return EFBIG;
    char letters[NAME_LETTERS + 1];
    random_letters(letters, NAME_LETTERS);
    (void)snprintf(file->name, sizeof file->name, NAME_PREFIX "%d_%s", (int)getpid(), letters);
    int fd = open_named(file, O_CREAT | O_EXCL);
    if (fd < 0) {
        *file->name = '\0';
        return errno;
    }
    int error;
    do { /* Without the pages reserved, a full /dev/shm would later raise SIGBUS. */
        error = flock(fd, LOCK_EX) == 0 ? posix_fallocate(fd, 0, RING_SIZE) : errno;
    } while (error == EINTR);
    return error ? error : map(file, fd);
}

int ring_file_create(struct ring_file *file, const char *folder, int *shm_error)
{
    *file = (struct ring_file){0};
    *shm_error = create_shared(file);
    if (*shm_error) {
        ring_file_delete(file);
        int error = map(file, -1);
        if (error)
            return error;
    }
    (void)snprintf(file->header->folder, sizeof file->header->folder, "%s", folder);
    file->header->version = RING_VERSION;
    __atomic_store_n(&file->header->magic, RING_MAGIC, __ATOMIC_RELEASE);
    return 0;
}

enum verdict { LEAVE, DELETE, KEEP_A_WHILE };

static enum verdict visit(struct ring_file *file, int fd, enum rescue (*rescue)(struct ring_file *))
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return LEAVE;
    /* Its owner may have finished with it between our open and our lock. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0 || status.st_nlink == 0)
        return LEAVE;
    uint64_t magic = 0;
    time_t age = time(NULL) - (file->touched = status.st_mtime);
    if (pread(fd, &magic, sizeof magic, 0) < 0)
        return LEAVE;
    if (magic == 0) /* never used, or so new that its maker has yet to lock it */
        return age > SET_UP_GRACE_S ? DELETE : LEAVE;
    if (magic != RING_MAGIC || (size_t)status.st_size != RING_SIZE || map(file, fd) != 0)
        return LEAVE;
    uint32_t version = file->header->version; /* every released one is taken */
    if (version < 1 || version > RING_VERSION)
        return LEAVE;
    return rescue(file) == RESCUE_DONE || age > MAX_KEPT_S ? DELETE : KEEP_A_WHILE;
}

void ring_file_each_orphan(enum rescue (*rescue)(struct ring_file *file))
{
    struct ring_file kept[MAX_KEPT + 1] = {0}; /* the newest first, with names and times only */
    DIR *folder = descriptor_list(AT_FDCWD, SHM_FOLDER, 0);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct ring_file file = {0};
        size_t length = strlen(entry->d_name);
        if (strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 ||
            length >= sizeof file.name)
            continue;
        memcpy(file.name, entry->d_name, length + 1);
        int fd = open_named(&file, 0);
        enum verdict verdict = fd < 0 ? LEAVE : visit(&file, fd, rescue);
        if (verdict == KEEP_A_WHILE) {
            int place = MAX_KEPT;
            for (; place > 0 && kept[place - 1].touched < file.touched; place--)
                kept[place] = kept[place - 1];
            kept[place] = (struct ring_file){.touched = file.touched};
            memcpy(kept[place].name, file.name, sizeof file.name);
            ring_file_delete(&kept[MAX_KEPT]);
        }
        (verdict == DELETE ? ring_file_delete : release)(&file);
    }
    if (folder)
        closedir(folder);
}
