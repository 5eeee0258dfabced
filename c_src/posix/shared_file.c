#include "posix/shared_file.h"

#include "posix/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SET_UP_GRACE_S = 60, NAME_LETTERS = 12, TOUCH_EVERY_S = 60 };
enum { MAX_UNSEEN = 8, MAX_REFUSED = 32, MAX_KEPT_S = 7 * 24 * 3600 };

static int map(struct shared_file *file, int fd, size_t room)
{
    int flags = fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, room, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    /* A child's copy of the mapping would keep the locks, and so hide its parent's death. */
    madvise(memory, room, MADV_DONTFORK);
    file->memory = memory;
    file->room = room;
    return 0;
}

struct path {
    char text[sizeof SHM_FOLDER + sizeof((struct shared_file *)0)->name];
};

static struct path path_of(const struct shared_file *file)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, SHM_FOLDER "%s", file->name);
    return path;
}

static int open_named(struct shared_file *file, int flags)
{
    return descriptor_open(&file->descriptor, AT_FDCWD, path_of(file).text,
                           O_RDWR | O_NOFOLLOW | O_NONBLOCK | flags);
}

static void release(struct shared_file *file)
{
    if (file->memory)
        munmap(file->memory, file->room);
    shared_file_forget(file);
}

void shared_file_forget(struct shared_file *file)
{
    descriptor_close(&file->descriptor);
    *file = (struct shared_file){0};
}

void shared_file_delete(struct shared_file *file)
{
    if (*file->name)
        unlink(path_of(file).text);
    release(file);
}

void shared_file_touch(const struct shared_file *file, time_t *last)
{
    time_t now = time(NULL);
    if (!*file->name || now / TOUCH_EVERY_S == *last / TOUCH_EVERY_S)
        return;
    *last = now;
    utimensat(AT_FDCWD, path_of(file).text, NULL, AT_SYMLINK_NOFOLLOW);
}

/* Without the pages reserved, a full /dev/shm would later raise SIGBUS. */
int shared_file_grow(struct shared_file *file, size_t size, size_t new_size)
{
    if (!*file->name)
        return 0;
    if (!file_size_allowed(new_size))
        return EFBIG;
    int fd = descriptor_get(&file->descriptor), error;
    if (fd < 0 && (fd = open_named(file, 0)) < 0)
        return errno;
    do
        error = posix_fallocate(fd, (off_t)size, (off_t)(new_size - size));
    while (error == EINTR);
    return error;
}

static int create_named(struct shared_file *file, const char *prefix, const char *letters,
                        size_t size, size_t room)
{
    char chance[NAME_LETTERS + 1];
    random_letters(chance, NAME_LETTERS);
    (void)snprintf(file->name, sizeof file->name, "%s%d_%s", prefix, (int)getpid(),
                   letters ? letters : chance);
    int fd = open_named(file, O_CREAT | O_EXCL);
    if (fd < 0) {
        *file->name = '\0';
        return errno;
    }
    /* Rescuers take the first lock. Readers test the second, which only the owner ever has. */
    while (flock(fd, LOCK_EX) != 0)
        if (errno != EINTR)
            return errno;
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    int error = shared_file_grow(file, 0, size);
    return error ? error : map(file, fd, room);
}

int shared_file_create(struct shared_file *file, const char *prefix, const char *letters,
                       size_t size, size_t room, int *shm_error)
{
    *file = (struct shared_file){0};
    if ((*shm_error = create_named(file, prefix, letters, size, room)) == EEXIST)
        *shm_error = create_named(file, prefix, NULL, size, room);
    if (!*shm_error)
        return 0;
    shared_file_delete(file);
    return map(file, -1, room);
}

static enum rescue visit(struct shared_file *file, int fd,
                         enum rescue (*rescue)(const struct shared_file *))
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return RESCUE_NOT_KNOWN;
    /* Its owner may have finished with it between our open and our lock. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0 || status.st_nlink == 0)
        return RESCUE_NOT_KNOWN;
    uint64_t magic = 0;
    time_t age = time(NULL) - (file->touched = status.st_mtime);
    if (pread(fd, &magic, sizeof magic, 0) < 0)
        return RESCUE_NOT_KNOWN;
    if (magic == 0) /* never used, or so new that its maker has yet to lock it */
        return age > SET_UP_GRACE_S ? RESCUE_DONE : RESCUE_NOT_KNOWN;
    enum rescue outcome = map(file, fd, (size_t)status.st_size) ? RESCUE_NOT_KNOWN : rescue(file);
    return outcome != RESCUE_NOT_KNOWN && age > MAX_KEPT_S ? RESCUE_DONE : outcome;
}

/* `kept` has the newest first, with names and times only. Returns whether one had to go. */
static bool keep(struct shared_file *kept, int most, const struct shared_file *file)
{
    int place = most;
    for (; place > 0 && kept[place - 1].touched < file->touched; place--)
        kept[place] = kept[place - 1];
    kept[place] = (struct shared_file){.touched = file->touched};
    memcpy(kept[place].name, file->name, sizeof file->name);
    bool is_over = *kept[most].name;
    shared_file_delete(&kept[most]);
    return is_over;
}

unsigned shared_file_each_orphan(const char *prefix,
                                 enum rescue (*rescue)(const struct shared_file *file))
{
    struct shared_file unseen[MAX_UNSEEN + 1] = {0}, refused[MAX_REFUSED + 1] = {0};
    unsigned given_up = 0;
    DIR *folder = descriptor_list(AT_FDCWD, SHM_FOLDER, 0);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct shared_file file = {0};
        size_t length = strlen(entry->d_name);
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0 || length >= sizeof file.name)
            continue;
        memcpy(file.name, entry->d_name, length + 1);
        int fd = open_named(&file, 0);
        enum rescue outcome = fd < 0 ? RESCUE_NOT_KNOWN : visit(&file, fd, rescue);
        if (outcome == RESCUE_LATER)
            keep(unseen, MAX_UNSEEN, &file);
        else if (outcome == RESCUE_DISK_REFUSES)
            given_up += keep(refused, MAX_REFUSED, &file);
        (outcome == RESCUE_DONE ? shared_file_delete : release)(&file);
    }
    if (folder)
        closedir(folder);
    return given_up;
}
