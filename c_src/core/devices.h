/* The devices that the program has open. */
#ifndef GE_PROF_DEVICES_H
#define GE_PROF_DEVICES_H

#include "msprof_abi.h"

#include <pthread.h>

struct device {
    uint32_t id;        /* the program's */
    uint32_t driver_id; /* the same, seen past ASCEND_RT_VISIBLE_DEVICES */
    uint32_t chip;
};

struct device devices_translate(uint32_t id);
void devices_add(struct device device);
/* If the device is open already, makes it this thread's and returns true. */
bool devices_select(uint32_t id);
void devices_set_threads_own(int32_t id);
void devices_remove(uint32_t id);
void devices_remove_locked(uint32_t id);

/* Copies the open devices, oldest first, and returns their number. */
unsigned devices_list(struct device out[MSPROF_MAX_DEVICES]);

/* Where a load goes by default: to the device that this thread last opened, else to the only
 * open one; else -1. */
int32_t devices_current(void);

extern pthread_mutex_t devices_lock;

#endif
