#include "api/device_uses.h"

#include "core/base/locks.h"
#include "core/devices.h"

#include <stdlib.h>

enum { MAX_CONTEXTS = 65536 }; /* a device with more stays open until aclFinalize */

/* Under devices_lock. */
static struct {
    struct use {
        uint64_t sets, contexts;
    } of[MSPROF_MAX_DEVICES];
    struct context {
        uint64_t handle;
        uint32_t device;
    } * contexts;
    size_t count, room;
} uses;

static bool is_used(uint32_t device)
{
    return device < MSPROF_MAX_DEVICES && (uses.of[device].sets || uses.of[device].contexts);
}

static struct context *find(uint64_t handle)
{
    for (size_t i = 0; i < uses.count; i++)
        if (uses.contexts[i].handle == handle)
            return &uses.contexts[i];
    return NULL;
}

static void remember(struct context context)
{
    if (uses.count == uses.room) {
        size_t room = 2 * uses.room + 16;
        void *more =
            uses.room < MAX_CONTEXTS ? reallocarray(uses.contexts, room, sizeof context) : NULL;
        if (!more)
            return;
        uses.contexts = more;
        uses.room = room;
    }
    uses.contexts[uses.count++] = context;
}

bool device_uses_add(uint32_t device, uint64_t context)
{
    if (device >= MSPROF_MAX_DEVICES)
        return false;
    HOLD(&devices_lock);
    bool is_first = !is_used(device);
    ++*(context ? &uses.of[device].contexts : &uses.of[device].sets);
    if (context)
        remember((struct context){context, device});
    return is_first;
}

bool device_uses_has(uint32_t device)
{
    HOLD(&devices_lock);
    return is_used(device);
}

void device_uses_reset(uint32_t device, bool by_force)
{
    HOLD(&devices_lock);
    if (device < MSPROF_MAX_DEVICES && uses.of[device].sets)
        uses.of[device].sets = by_force ? 0 : uses.of[device].sets - 1;
    if (!is_used(device))
        devices_remove_locked(device);
}

void device_uses_destroy(uint64_t context)
{
    HOLD(&devices_lock);
    struct context *found = find(context);
    if (!found)
        return;
    uint32_t device = found->device;
    *found = uses.contexts[--uses.count];
    uses.of[device].contexts--;
    if (!is_used(device))
        devices_remove_locked(device);
}

void device_uses_clear(void)
{
    HOLD(&devices_lock);
    for (uint32_t device = 0; device < MSPROF_MAX_DEVICES; device++) {
        if (is_used(device))
            devices_remove_locked(device);
        uses.of[device] = (struct use){0};
    }
    uses.count = 0;
}

bool device_uses_select(uint64_t context)
{
    HOLD(&devices_lock);
    const struct context *found = find(context);
    devices_set_threads_own(found ? (int32_t)found->device : -1);
    return found;
}
