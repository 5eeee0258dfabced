/* CANN's libprofapi.so, used as a tool uses it: with no MsprofInit, so with no collector of its
 * own. An int32_t is MSPROF_OK, or a failure with its cause noted, and needs the life-cycle lock.
 */
#ifndef GE_PROF_PROFAPI_H
#define GE_PROF_PROFAPI_H

#include "msprof_abi.h"

enum tool_callback {
    TOOL_COMPACT = 4,
    TOOL_ADDITIONAL = 5,
    TOOL_SPAN = 9,
    TOOL_EVENT = 10,
    TOOL_TYPE_NAME = 11,
    TOOL_HASH = 12,
    TOOL_USES_TICKS = 13,
    TOOL_DEVICE_STATE = 16,
};

int32_t profapi_load(void);
int32_t profapi_check_release(void);

/* Whether CANN's collector has a capture open. One in which no device has started sends no command,
 * so this has to ask. On 9.0 that takes 95 MB for a moment. */
bool profapi_has_capture(void);

/* Starts to follow other parties' commands, and fails if one of them has a capture open.
 * `on_anothers_command` runs on their thread, with no lock of ours. */
int32_t profapi_check_unused(void (*on_anothers_command)(uint32_t type));

/* NULL removes the callback. */
int32_t profapi_set_callback(enum tool_callback kind, void *function);

/* Sends START or STOP for one device to the runtime, ACL and GE. */
int32_t profapi_command(uint32_t type, uint32_t device, uint64_t switches);

/* These need no lock. */
uint64_t profapi_clock(void);
/* Calls `take` with the text that CANN has for the id, if it has any. */
void profapi_look_up(uint64_t id, void (*take)(uint64_t id, const char *text, size_t length));
/* Queues a keypoint on the stream. Returns whether the runtime took it. */
bool profapi_trace(uint64_t mark_id, uint64_t flag, void *stream);

#endif
