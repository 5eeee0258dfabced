#include "recorder/folder/prune.h"

#include "core/base/clocks.h"
#include "core/status.h"
#include "posix/files.h"
#include "recorder/folder/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The reader's _store/find.py looks for this. */
#define NOTE_NAME "ge_prof_pruned.json"
#define NOTE_START "{\"version\":1,\"until_ns\":"
#define LONGEST_NS NS_PER_S
enum { OVERHEAD = 8 << 10 }; /* the note, and the folder itself */

struct list {
    struct inventory_item *items;
    size_t count, room;
    uint64_t size;
};

static void add_folder(struct list *list, const char *folder)
{
    DIR *listing = descriptor_list(AT_FDCWD, folder, 0);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        struct inventory_item item = {.folder = folder};
        size_t length = strlen(entry->d_name);
        if (length >= sizeof item.name)
            continue;
        memcpy(item.name, entry->d_name, length + 1);
        if (!inventory_measure(dirfd(listing), &item))
            continue;
        if (list->count == list->room) {
            struct inventory_item *more =
                reallocarray(list->items, 2 * list->room + 16, sizeof *more);
            if (!more)
                break;
            list->items = more;
            list->room = 2 * list->room + 16;
        }
        list->items[list->count++] = item;
        list->size += item.size;
    }
    if (listing)
        closedir(listing);
}

/* A journal tells its captures' models apart, so it outlasts them. */
static uint64_t turn_of(const struct inventory_item *item)
{
    return item->modified_ns + (strstr(item->name, ".jsonl") ? 2 * PRUNE_TOUCH_NS : 0);
}

static int oldest_first(const void *one, const void *other)
{
    const struct inventory_item *first = one, *second = other;
    if (turn_of(first) != turn_of(second))
        return turn_of(first) < turn_of(second) ? -1 : 1;
    return strcmp(first->name, second->name);
}

/* It is rewritten in place, which a full disk allows. */
static void note_pruning(int folder, uint64_t until_ns)
{
    char text[64];
    file_read_start(folder, NOTE_NAME, text, sizeof text);
    if (strlen(text) > strlen(NOTE_START) &&
        strtoull(text + strlen(NOTE_START), NULL, 10) >= until_ns)
        return;
    int size = snprintf(text, sizeof text, NOTE_START "%20" PRIu64 "}\n", until_ns);
    struct descriptor file;
    int fd = file_open(&file, folder, NOTE_NAME, O_NONBLOCK);
    if (fd >= 0)
        file_write_at(fd, 0, text, (size_t)size);
    descriptor_close(&file);
}

static bool is_spared(const struct pruning *pruning, const struct inventory_item *item)
{
    for (int i = 0; i < 2; i++) {
        const char *name = pruning->spared[i] ? strrchr(pruning->spared[i], '/') : NULL;
        if (name && strncmp(name + 1, item->name, strcspn(item->name, ".")) == 0)
            return true;
    }
    return false;
}

/* The lock on the note is the turn. A process that has it is about to delete these itself. */
static int delete_totals(const struct pruning *pruning, int folder,
                         const struct inventory_item *item)
{
    struct descriptor note;
    note_pruning(folder, item->modified_ns);
    int fd = file_open(&note, folder, NOTE_NAME, O_NONBLOCK), error = fd < 0 ? errno : 0;
    if (!error && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        error = pruning->save_totals(folder, item->name);
        error = error ? error : inventory_delete(folder, item);
        /* A child that was forked meanwhile would keep the lock. */
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    }
    descriptor_close(&note);
    return error;
}

static int discard(const struct pruning *pruning, int folder, const struct inventory_item *item)
{
    bool are_totals = fnmatch("*.totals", item->name, 0) == 0;
    return are_totals ? delete_totals(pruning, folder, item) : inventory_delete(folder, item);
}

static bool try_to_delete(const struct pruning *pruning, const struct inventory_item *item)
{
    struct descriptor opened;
    int folder = descriptor_open(&opened, AT_FDCWD, item->folder, O_RDONLY | O_DIRECTORY);
    bool deletes = folder >= 0 && !inventory_is_live(folder, item);
    int error = deletes ? discard(pruning, folder, item) : 0;
    if (deletes && !error)
        note_pruning(folder, item->modified_ns);
    descriptor_close(&opened);
    if (error)
        status_warn("cannot delete old data in %s, as \"folder_limit\" asks: %s", item->folder,
                    strerror(error));
    return deletes && !error;
}

static bool are_one(const char *path, const char *other)
{
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool prune(const struct pruning *pruning)
{
    struct list list = {.size = OVERHEAD + pruning->overhead};
    add_folder(&list, pruning->output);
    if (!are_one(pruning->output, pruning->journals))
        add_folder(&list, pruning->journals);
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, oldest_first);
    uint64_t began_ns = clock_raw_ns();
    size_t next = 0;
    for (; next < list.count && list.size > pruning->limit; next++) {
        if (clock_raw_ns() - began_ns > LONGEST_NS)
            break;
        if (!is_spared(pruning, &list.items[next]) && try_to_delete(pruning, &list.items[next]))
            list.size -= list.items[next].size;
    }
    free(list.items);
    if (next == list.count && list.size > pruning->limit && !pruning->spared[0] &&
        !pruning->spared[1])
        status_warn("%s is over its \"folder_limit\" with what cannot be deleted, such as open "
                    "captures; raise it, or lower \"storage_limit\"",
                    pruning->output);
    return next == list.count || list.size <= pruning->limit;
}
