/* Each series' notable work of the minute: its slowest, and the first failures of each kind. The
 * program's thread only queues one, and the keeper gathers its parts. */
#ifndef GE_PROF_MONITOR_NOTABLE_H
#define GE_PROF_MONITOR_NOTABLE_H

#include "recorder/monitor/live.h"
#include "recorder/monitor/parts.h"

/* Signalled when work is queued and none was waiting. The keeper sleeps on it. */
extern wakeup notable_queued;

/* With the monitor's lock held. Returns whether to signal, once that is released. */
bool notable_offer(struct series *series, const struct flight *flight, const char *failure);
void notable_forget_minute(struct series *series);

/* For the keeper. Returns whether any was queued. */
typedef void notable_listener(const struct work *subject, const struct parts *parts);
bool notable_gather(notable_listener *listener);

/* Has the next few of each series kept, however quick, so that a capture has some to explain. */
void notable_want_samples(void);

/* For a new live state. */
void notable_forget(void);

/* Whether both failed, or met an error of ACL's, in the same way. It needs no lock. */
bool notable_is_like(const struct kept *kept, const struct flight *flight, const char *error);

#endif
