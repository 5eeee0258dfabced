/* libascend_hal.so: the devices, their clocks, and their profiling channels. Functions that return
 * an int32_t return MSPROF_OK, or a failure with its cause noted, and need the life-cycle lock. */
#ifndef GE_PROF_DRIVER_H
#define GE_PROF_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

enum { CHANNEL_SCHEDULER = 44, CHANNEL_TASK_LOG = 50 };
enum { DRIVER_BUSY = 7 };

struct driver_device {
    uint32_t id;
    unsigned chip;
    unsigned log_record_size;
    double counter_mhz;
    unsigned core_mhz, cube_cores, vector_cores;
};

struct driver_anchor {
    uint64_t raw_ns, counter, device_ns;
};

struct driver_ready {
    uint32_t device, channel;
};

int32_t driver_load(void);

/* Fails for a device that is offline, or whose chip has no such channels. The list of devices is
 * read anew each time. */
int32_t driver_describe(uint32_t id, struct driver_device *device);

/* The frequency of the host's counter, or 0 if CANN would stamp in nanoseconds. */
double driver_host_mhz(void);

/* Fails with DRIVER_BUSY where another profiler has the channel. */
int32_t driver_start(const struct driver_device *device, uint32_t channel);
/* Waits up to a second for another thread to read the last bytes, and then discards them. */
int32_t driver_stop(uint32_t device, uint32_t channel);
/* Has the device hand over what it holds, and says how many bytes that makes ready. */
int32_t driver_flush(uint32_t device, uint32_t channel, uint32_t *ready);

/* These need no lock, and return what the driver does: 0 or a count, or an error. */
int driver_read_anchor(uint32_t id, struct driver_anchor *anchor);
int driver_read(uint32_t device, uint32_t channel, char *buffer, uint32_t size);
int driver_poll(struct driver_ready *ready, int capacity, int timeout_s);

#endif
