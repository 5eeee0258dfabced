/* Each series' notable work of the minute: its slowest, and the first failures of each kind. The
 * program's thread only queues one, and the keeper gathers its parts. */
#ifndef GE_PROF_MONITOR_NOTABLE_H
#define GE_PROF_MONITOR_NOTABLE_H

#include "recorder/monitor/live.h"

/* Signalled when work is queued and none was waiting. The keeper sleeps on it. */
extern wakeup notable_queued;

/* With the monitor's lock held. Returns whether to signal, once that is released. */
bool notable_offer(struct series *series, const struct flight *flight, const char *failure);
void notable_forget_minute(struct series *series);

/* For the keeper. Returns whether any was queued. */
bool notable_gather(void);

/* For a new live state. */
void notable_forget(void);

/* Whether both failed, or met an error of ACL's, in the same way. It needs no lock. */
bool notable_is_like(const struct kept *kept, const struct flight *flight, const char *error);

#endif
