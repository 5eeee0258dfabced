/* What keeps each device open. ACL counts aclrtSetDevice, and closes a device once each has had its
 * reset and no context is left. */
#ifndef GE_PROF_DEVICE_USES_H
#define GE_PROF_DEVICE_USES_H

#include <stdbool.h>
#include <stdint.h>

/* `context` is 0 for aclrtSetDevice. Returns whether the device had no use before. */
bool device_uses_add(uint32_t device, uint64_t context);
bool device_uses_has(uint32_t device);

/* These take a device that has no use left off the list of open ones. */
void device_uses_reset(uint32_t device, bool by_force);
void device_uses_destroy(uint64_t context);
void device_uses_clear(void);

/* Makes the context's device this thread's. Returns whether the program created it. */
bool device_uses_select(uint64_t context);

#endif
