/* The devices' running channels, and the one thread that reads them all. Callers hold the
 * life-cycle lock; an int32_t is MSPROF_OK, or a failure with its cause noted. */
#ifndef GE_PROF_CHANNELS_H
#define GE_PROF_CHANNELS_H

#include "direct/driver.h"

int32_t channels_open(void);
/* Every channel must have been released. */
void channels_close(void);

/* A channel is counted: its first user starts it, and its last stops it. */
int32_t channels_acquire(const struct driver_device *device, uint32_t id);
/* Releases it even if that fails, and reads until nothing is left. */
int32_t channels_release(uint32_t device, uint32_t id);
/* Puts all that the device has for a running channel into the ring. */
int32_t channels_flush(uint32_t device, uint32_t id);

/* At exit, when the driver may be half gone: the thread is told to end, and is not waited for. */
void channels_abandon(void);
/* In a forked child. */
void channels_forget(void);

#endif
