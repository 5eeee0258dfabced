#include "recorder/monitor/allocations.h"

#include "recorder/address_map.h"
#include "recorder/monitor/series.h"

enum { SIZE_BITS = 56 };

/* By address: its device above its size, and its owner or 0. An owner is a request's number above
 * its slot. */
static struct address_map allocations;
/* By the owners that have ended: the bytes that they still hold, and their series. */
static struct address_map owners;

static uint64_t owner_of(const struct flight *request)
{
    return request->number << SLOT_BITS | request->ticket % MAX_FLIGHTS;
}

static void release(uint64_t owner, uint64_t size, bool is_freed)
{
    struct address_entry *ended = address_map_find(&owners, owner);
    struct flight *request = own_flight_at(owner % MAX_FLIGHTS);
    if (!ended) {
        if (request->work.kind == WORK_REQUEST && owner_of(request) == owner)
            request->held_bytes -= size;
        return;
    }
    struct series *route = series_at((unsigned)ended->second);
    route->left_bytes -= is_freed ? size : 0;
    if (!(ended->first -= size)) {
        route->left_by -= is_freed;
        address_map_remove(&owners, ended);
    }
}

/* What goes with its device was left behind all the same. */
static uint64_t drop(uint64_t address, unsigned *device, bool is_freed)
{
    struct address_entry *entry = address_map_find(&allocations, address);
    if (!entry)
        return 0;
    uint64_t size = entry->first % (1ull << SIZE_BITS);
    *device = (unsigned)(entry->first >> SIZE_BITS);
    own->device_bytes[*device] -= size;
    if (entry->second)
        release(entry->second, size, is_freed);
    address_map_remove(&allocations, entry);
    return size;
}

uint64_t allocations_remove(uint64_t address, unsigned *device)
{
    return drop(address, device, true);
}

bool allocations_add(uint64_t address, uint64_t size, unsigned device, struct flight *request)
{
    if (!address || !size || size >> SIZE_BITS)
        return true;
    allocations_remove(address, &(unsigned){0}); /* it may have been freed unseen */
    struct address_entry *entry = address_map_add(&allocations, address, MAX_ALLOCATIONS);
    if (!entry)
        return false;
    entry->first = (uint64_t)device << SIZE_BITS | size;
    own->device_bytes[device] += size + !own->device_bytes[device];
    if (request) {
        entry->second = owner_of(request);
        request->held_bytes += size;
    }
    return true;
}

void allocations_remove_all(unsigned device)
{
    for (unsigned at = 0; at < allocations.room; at++) {
        const struct address_entry *entry = &allocations.entries[at];
        while (entry->key && entry->first >> SIZE_BITS == device)
            drop(entry->key, &device, false);
    }
}

void allocations_leave_behind(const struct flight *request)
{
    struct series *route = series_at(request->work.series);
    struct address_entry *ended =
        route ? address_map_add(&owners, owner_of(request), MAX_ALLOCATIONS) : NULL;
    if (!ended)
        return;
    route->left_bytes += ended->first = request->held_bytes;
    ended->second = request->work.series;
    route->left_by++;
}

void allocations_forget(void)
{
    address_map_clear(&allocations);
    address_map_clear(&owners);
}
