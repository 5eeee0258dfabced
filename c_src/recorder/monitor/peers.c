#include "recorder/monitor/peers.h"

#include "core/base/clocks.h"
#include "posix/descriptor.h"
#include "posix/shared_file.h"
#include "recorder/monitor/ids.h"
#include "recorder/monitor/series.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTLED_NS (20 * NS_PER_MS) /* a folder's time moves in steps of a few ms */
#define LONGEST_SETUP_NS NS_PER_S   /* from a state's making to its label */
enum { MAX_PEERS = 256 };

static struct {
    uint64_t changed_ns; /* when SHM_FOLDER last did, as far as `items` reflects */
    LiveLabel label;     /* our own */
    unsigned count;
    struct peer {
        char path[sizeof SHM_FOLDER + 64];
        struct live *live;
        bool is_listed;
    } items[MAX_PEERS];
} peers;

static int open_state(struct descriptor *file, const char *path, struct stat *status)
{
    int fd = descriptor_open(file, AT_FDCWD, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    return fd >= 0 && fstat(fd, status) == 0 && status->st_uid == geteuid() ? fd : -1;
}

/* Returns false if it is not yet known whose it is. */
static bool add(const char *name)
{
    struct peer fresh = {.is_listed = true};
    (void)snprintf(fresh.path, sizeof fresh.path, SHM_FOLDER "%.63s", name);
    for (struct peer *peer = peers.items; peer < peers.items + peers.count; peer++)
        if (strcmp(peer->path, fresh.path) == 0)
            return peer->is_listed = true;
    struct descriptor file;
    struct stat status;
    LiveLabel label = {0};
    int fd = open_state(&file, fresh.path, &status);
    bool is_known = fd < 0 || (pread(fd, &label, sizeof label, 0) > 0 && label.magic);
    if (label.magic == LIVE_MAGIC && label.version == LIVE_VERSION && peers.count < MAX_PEERS &&
        (size_t)status.st_size >= sizeof *own &&
        strncmp(label.folder, peers.label.folder, sizeof label.folder) == 0 &&
        strncmp(label.stem, peers.label.stem, sizeof label.stem) != 0 &&
        (fresh.live = mmap(NULL, LIVE_ROOM, PROT_READ, MAP_SHARED, fd, 0)) != MAP_FAILED)
        peers.items[peers.count++] = fresh;
    descriptor_close(&file);
    return is_known;
}

static void drop_unlisted(void)
{
    for (struct peer *peer = peers.items + peers.count; peer-- > peers.items;) {
        if (!peer->is_listed) {
            munmap(peer->live, LIVE_ROOM);
            *peer = peers.items[--peers.count];
        }
        peer->is_listed = false;
    }
}

static void list(uint64_t changed_ns)
{
    bool are_known = true;
    DIR *folder = descriptor_list(AT_FDCWD, SHM_FOLDER, 0);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, LIVE_PREFIX, strlen(LIVE_PREFIX)) == 0)
            are_known &= add(entry->d_name);
    if (folder)
        closedir(folder);
    drop_unlisted();
    if (clock_wall_ns() - changed_ns > (are_known ? SETTLED_NS : LONGEST_SETUP_NS))
        peers.changed_ns = changed_ns;
}

/* A process that has died has its last requests in flight for ever. */
static const struct flight *find(const struct peer *peer, const char *id, uint32_t hash)
{
    struct descriptor file;
    struct stat status;
    struct flock lock = {.l_type = F_RDLCK};
    const struct live *live = peer->live;
    uint32_t size = live->size, count = live->flight_count;
    int fd = open_state(&file, peer->path, &status);
    bool is_alive = fd >= 0 && size <= status.st_size && size <= LIVE_ROOM &&
                    !live->label.frozen_ns && fcntl(fd, F_OFD_GETLK, &lock) == 0 &&
                    lock.l_type != F_UNLCK;
    descriptor_close(&file);
    for (unsigned slot = 0; is_alive && slot < count && slot < MAX_FLIGHTS; slot++) {
        const struct flight *flight = live_flight(live, slot);
        if (flight && flight->ids == hash && strncmp(flight->work.text, id, strlen(id)) == 0)
            return flight;
    }
    return NULL;
}

static uint64_t count_of(uint8_t kind, const char *route)
{
    const struct series *series = series_at(series_find(&(struct series_key){kind, .name = route}));
    return series ? series->all.count : 0;
}

/* Where this process mostly serves that same route by itself, the other is its sibling. */
static bool is_a_retry(const struct live *other, const struct flight *flight, const char *route)
{
    const struct series *its = live_series(other, flight->work.series);
    if (!its || its->name_size != strlen(route) ||
        memcmp(series_name(its), route, its->name_size) != 0)
        return false;
    HOLD_QUICK(&monitor_lock);
    return own && count_of(SERIES_OF_ROUTE, route) > count_of(SERIES_OF_CONTINUATIONS, route);
}

/* Returns whether the monitor is on. After a fork or a new init, all is found anew. */
static bool note_own_label(void)
{
    quick_lock_take(&monitor_lock);
    bool is_on = own, is_new = own && strcmp(own->label.stem, peers.label.stem) != 0;
    if (is_new)
        peers.label = own->label;
    quick_lock_release(&monitor_lock);
    if (is_new) {
        drop_unlisted();
        peers.changed_ns = 0;
    }
    return is_on;
}

bool peers_have_request(const char *route, const char *id)
{
    KEEP_ERRNO;
    char kept[TEXT_SIZE] = "";
    struct stat status;
    if (!note_own_label() || stat(SHM_FOLDER, &status) != 0)
        return false;
    uint64_t changed_ns =
        (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
    if (changed_ns != peers.changed_ns)
        list(changed_ns);
    memcpy(kept, id, live_text_size(id, strnlen(id, TEXT_SIZE)));
    uint32_t hash = ids_hash(kept, strlen(kept));
    for (const struct peer *peer = peers.items; peer < peers.items + peers.count; peer++) {
        const struct flight *found =
            peer->live->id_counts[hash % ID_COUNTS] ? find(peer, kept, hash) : NULL;
        if (found && !is_a_retry(peer->live, found, route))
            return true;
    }
    return false;
}
