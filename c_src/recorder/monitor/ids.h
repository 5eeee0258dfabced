/* Requests' ids, as hashes: those that a batch serves, and those that are in flight here. */
#ifndef GE_PROF_MONITOR_IDS_H
#define GE_PROF_MONITOR_IDS_H

#include "recorder/monitor/live.h"

/* Of as much of the id as a request keeps. It is never 0. */
uint32_t ids_hash(const char *id, size_t size);

/* The rest are under the monitor's lock. This follows a request's id, until it is no longer open.
 */
void ids_count(struct flight *request, bool is_open);

void ids_give_batch(struct work *batch, const uint32_t *hashes, uint32_t count);

/* Returns how many it has copied: none, once the ring has moved on. */
uint32_t ids_of_batch(const struct live *live, const struct work *batch, uint32_t out[MAX_BATCH]);

#endif
