#include "recorder/monitor/live.h"

#include "core/base/clocks.h"
#include "posix/shared_file.h"

#include <string.h>
#include <sys/mman.h>

enum { STEP = 64 << 10 }; /* a whole number of pages on any machine */

struct quick_lock monitor_lock;
struct live *own;

static struct {
    struct shared_file file;
    size_t usable;
    time_t touched;
} memory;

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

int live_open(const char *token)
{
    int shm_error; /* with ordinary memory a kill loses a second, which is no reason to warn */
    size_t size = round_up(sizeof *own, STEP);
    int error = shared_file_create(&memory.file, LIVE_PREFIX, token, size, LIVE_ROOM, &shm_error);
    HOLD_QUICK(&monitor_lock);
    memory.usable = size;
    own = memory.file.memory;
    if (own)
        own->size = sizeof *own;
    return error;
}

void live_close(bool keeps_file)
{
    quick_lock_take(&monitor_lock);
    own = NULL;
    quick_lock_release(&monitor_lock);
    if (keeps_file)
        *memory.file.name = '\0';
    shared_file_delete(&memory.file);
}

void live_touch(void)
{
    shared_file_touch(&memory.file, &memory.touched);
}

/* Where /dev/shm is full, the state goes on in ordinary memory, and the file stays as it was. */
static bool leave_file(void)
{
    void *copy = mmap(NULL, LIVE_ROOM, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    own->label.frozen_ns = clock_wall_ns();
    madvise(memcpy(copy, own, own->size), LIVE_ROOM, MADV_DONTFORK);
    return mremap(copy, LIVE_ROOM, LIVE_ROOM, MREMAP_MAYMOVE | MREMAP_FIXED, own) != MAP_FAILED;
}

static bool grow(size_t size)
{
    KEEP_ERRNO;
    NO_CANCEL;
    if (shared_file_grow(&memory.file, memory.usable, size) == 0)
        memory.usable = size;
    else if (leave_file())
        memory.usable = LIVE_ROOM;
    return memory.usable >= size;
}

cell live_add(size_t size)
{
    cell start = own->size;
    size_t end = start + round_up(size, sizeof(uint64_t));
    if (end > LIVE_ROOM || (end > memory.usable && !grow(round_up(end, STEP))))
        return 0;
    own->size = (uint32_t)end;
    return start;
}

bool live_check(struct live *state, size_t size)
{
    if (size < sizeof *state || state->label.magic != LIVE_MAGIC ||
        state->label.version != LIVE_VERSION)
        return false;
    state->size = state->size < size ? state->size : (uint32_t)size;
    state->series_count = state->series_count < SERIES_ROOM ? state->series_count : SERIES_ROOM;
    state->flight_count = state->flight_count < MAX_FLIGHTS ? state->flight_count : MAX_FLIGHTS;
    return true;
}

void live_forget(void)
{
    monitor_lock.sleepers = 0;
    own = NULL;
    shared_file_forget(&memory.file);
}
