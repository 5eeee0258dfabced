/* A machine with devices, for the direct collector: the driver (hal.c), libprofapi's tool side
 * (tools.c) and the runtime (runtime.c). These are the controls that tests have over it. */
#ifndef STANDIN_MACHINE_H
#define STANDIN_MACHINE_H

#include "../release.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
enum { MACHINE_DEVICES = 4, SCHEDULER = 44, TASK_LOG = 50 };

/* Each vendor function begins with this. */
#define MAY_FAIL()                                                                                 \
    do {                                                                                           \
        int injected = machine_fault(__func__);                                                    \
        if (injected)                                                                              \
            return injected;                                                                       \
    } while (0)
EXPORT int machine_fault(const char *function);
/* Every call of `function` returns `error`, until this is called again. */
EXPORT void machine_fail(const char *function, int error);
/* The nth call from now fails, once. Polls and reads come at any time, so they do not count. */
EXPORT void machine_fail_nth(int n);
/* The function that was the nth, or NULL if there has been none yet. */
EXPORT const char *machine_failed(void);

struct machine_facts {
    int64_t online, chip, host_khz, host_ticks, device_khz, device_ticks;
    int64_t largest_piece; /* of a read */
    int64_t late_bytes;    /* that a channel gives only during its stop */
};
EXPORT void machine_set(const struct machine_facts *facts);
EXPORT uint64_t machine_host_clock(bool in_ticks);
EXPORT uint64_t machine_device_clock(void);
/* Waits for room, as no device would, so that only the collector can lose a record. Returns false
 * if the channel is not running. */
EXPORT bool machine_feed(uint32_t device, uint32_t channel, const void *data, size_t size);
EXPORT bool machine_is_running(uint32_t device, uint32_t channel);
EXPORT int machine_channels(void);
EXPORT int machine_polls_and_reads(void);
/* Another process takes the device's channels. */
EXPORT void machine_occupy(uint32_t device);
/* How often a channel's start was tried, and how much was left unread at the stops. */
EXPORT int machine_starts(void);
EXPORT int machine_lost_bytes(void);

EXPORT int machine_callbacks(void);
EXPORT void *machine_callback(int kind);
EXPORT uint64_t machine_switches(uint32_t device);
/* Those of the first START since a STOP, at which GE would report the loaded models. */
EXPORT uint64_t machine_first_switches(void);
/* A name that was hashed before any capture. */
EXPORT void machine_know_name(uint64_t id, const char *text);
/* What the runtime does at every set-device, and at a device's last release. */
EXPORT void machine_open_device(uint32_t device, bool open);
/* What aclInit does, with or without a "profiler" whose switch is on. */
EXPORT void machine_acl_init(bool opens_capture);
/* The channels that CANN's own collector has started, and the report buffers that it holds. */
EXPORT int machine_cann_channels(void);
EXPORT int machine_cann_buffers(void);
/* A command from CANN's own collector. */
EXPORT void machine_command(uint32_t type);
/* Hands records of `size` bytes each to the callback of this kind. */
EXPORT void machine_report(int kind, uint32_t aging, const char *records, size_t bytes,
                           uint32_t size);

/* Launches tasks that last TASK_TICKS each, on stream 1. */
enum { TASK_TICKS = 100 };
EXPORT void machine_run_tasks(uint32_t device, uint32_t count, bool with_launches);

#endif
