/* What is being collected on each device. Callers hold the life-cycle lock; an int32_t is
 * MSPROF_OK, or the first failure, with its cause noted.
 *
 * The runtime's and GE's switches are for the whole process. So host spans that one device's
 * kinds ask for come from all. To stop a kind, raise the level or close a device switches the
 * others off and straight on again: their channels run on, but a task launched in that instant
 * has no name.
 *
 * A device that is open at init and fails makes init fail, and leaves nothing behind. One that
 * opens later and fails is a warning, and is not tried again until it is reopened, or the next
 * capture.
 *
 * CANN's collector tries a device's channels only once. So before we take a new device's, we
 * ask whether its capture is open, which on 9.0 takes 95 MB for a moment. */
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
