#include "core/devices.h"

#include "core/base/locks.h"
#include "core/cann.h"

#include <stdlib.h>
#include <string.h>

pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct device open[MSPROF_MAX_DEVICES];
    unsigned count;
} devices;

static FAST_THREAD_LOCAL int32_t last_opened = -1;

static uint32_t from_environment(uint32_t id)
{
    const char *at = getenv("ASCEND_RT_VISIBLE_DEVICES");
    for (uint32_t place = 0; at; place++) {
        char *end;
        unsigned long listed = strtoul(at, &end, 10);
        if (end == at)
            break;
        if (place == id)
            return (uint32_t)listed;
        at = *end == ',' ? end + 1 : NULL;
    }
    return id;
}

struct device devices_translate(uint32_t id)
{
    int (*ask_runtime)(int32_t, int32_t *) = cann_acl_symbol("aclrtGetLogicDevIdByUserDevId");
    int32_t driver_id;
    bool answered = ask_runtime && ask_runtime((int32_t)id, &driver_id) == 0;
    return (struct device){.id = id,
                           .driver_id = answered ? (uint32_t)driver_id : from_environment(id)};
}

static unsigned place_of(uint32_t id)
{
    unsigned place = 0;
    while (place < devices.count && devices.open[place].id != id)
        place++;
    return place;
}

void devices_add(struct device device)
{
    HOLD(&devices_lock);
    last_opened = (int32_t)device.id;
    unsigned place = place_of(device.id);
    if (place == MSPROF_MAX_DEVICES)
        return;
    devices.open[place] = device;
    devices.count += place == devices.count;
}

bool devices_select(uint32_t id)
{
    HOLD(&devices_lock);
    bool is_open = place_of(id) < devices.count;
    if (is_open)
        last_opened = (int32_t)id;
    return is_open;
}

void devices_set_threads_own(int32_t id)
{
    last_opened = id;
}

void devices_remove(uint32_t id)
{
    HOLD(&devices_lock);
    devices_remove_locked(id);
}

void devices_remove_locked(uint32_t id)
{
    unsigned place = place_of(id);
    if (place == devices.count)
        return;
    devices.count--;
    memmove(&devices.open[place], &devices.open[place + 1],
            (devices.count - place) * sizeof *devices.open);
}

unsigned devices_list(struct device out[MSPROF_MAX_DEVICES])
{
    HOLD(&devices_lock);
    memcpy(out, devices.open, sizeof devices.open);
    return devices.count;
}

int32_t devices_current(void)
{
    HOLD(&devices_lock);
    if (last_opened >= 0 && place_of((uint32_t)last_opened) < devices.count)
        return last_opened;
    return devices.count == 1 ? (int32_t)devices.open[0].id : -1;
}
