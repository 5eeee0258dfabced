/* A live state as records: our own for the keeper, a dead process's for its rescue, or a copy for a
 * reader. It takes the monitor's lock for one series or one flight at a time, so that no request
 * waits for the whole. */
#ifndef GE_PROF_MONITOR_SNAPSHOT_H
#define GE_PROF_MONITOR_SNAPSHOT_H

#include "core/base/buffer.h"
#include "recorder/monitor/layout.h"

/* The totals. `now_ns` is on the state's raw clock; 0 says that its process has died. `flags` are
 * added to the STATE's. */
void snapshot_totals(const struct live *live, uint64_t now_ns, uint32_t flags, struct buffer *out);

/* Our own totals, without the work in flight. The counts start anew. */
void snapshot_end_all(struct buffer *out);

/* Our own minute, if it counted anything. The next one starts. */
void snapshot_end_minute(bool even_if_idle, struct buffer *out);

#endif
