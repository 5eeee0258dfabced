/* The device memory that the program has allocated, and which requests left it behind. Callers hold
 * the monitor's lock, while the monitor is on. */
#ifndef GE_PROF_MONITOR_ALLOCATIONS_H
#define GE_PROF_MONITOR_ALLOCATIONS_H

#include "recorder/monitor/live.h"

enum { MAX_ALLOCATIONS = 65536 };

/* `request` may be NULL. Returns false if the table is full. */
bool allocations_add(uint64_t address, uint64_t size, unsigned device, struct flight *request);

/* Returns its size, and sets *device; or returns 0 if it is unknown. */
uint64_t allocations_remove(uint64_t address, unsigned *device);
void allocations_remove_all(unsigned device);

/* For a request that ends with some. */
void allocations_leave_behind(const struct flight *request);
void allocations_forget(void);

#endif
