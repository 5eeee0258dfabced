/* What is being collected on each device. Callers hold the life-cycle lock; an int32_t is
 * MSPROF_OK, or the first failure, with its cause noted. */
#ifndef GE_PROF_DIRECT_DEVICES_H
#define GE_PROF_DIRECT_DEVICES_H

#include "collector/folder.h"
#include "collector/settings.h"

/* ge_prof/direct.py has the same, in this order. */
enum kind {
    KIND_KERNEL = 1,
    KIND_API = 2,
    KIND_RUNTIME_API = 4,
    KIND_COMMUNICATION = 8,
    KIND_MARKER = 16,
    ALL_KINDS = 31,
    HOST_KINDS = KIND_API | KIND_RUNTIME_API, /* those that need no channel */
};

/* Forgets the last capture's devices. Returns the kinds that the settings ask for. */
unsigned devices_begin(const struct settings *settings, const struct folder_part *host);

/* Adds kinds to a device. A failure leaves it as it was. */
int32_t devices_start(uint32_t id, unsigned kinds);
/* Takes kinds away, whatever fails on the way. */
int32_t devices_stop(uint32_t id, unsigned kinds);
int32_t devices_flush(uint32_t id, unsigned kinds);

/* Without `tell_runtime`, no STOP is sent: it would end another party's capture too. */
int32_t devices_stop_all(bool tell_runtime);

bool devices_any_ever_started(void);
bool devices_have_switches_on(void);

/* Needs no lock. Whether a keypoint that is queued now can come back. */
bool devices_take_keypoints(void);

#endif
