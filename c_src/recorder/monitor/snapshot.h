/* The monitor's memory as JSON; see ge_prof/schemas/monitor.json. These take the monitor's lock for
 * one series or one flight at a time, so that no request waits for the whole. */
#ifndef GE_PROF_SNAPSHOT_H
#define GE_PROF_SNAPSHOT_H

#include "core/base/buffer.h"

#include <stdint.h>

/* The lines of a minute that has ended, if it counted anything. The next minute starts. */
void snapshot_end_minute(uint64_t number, struct buffer *out);

/* The totals' members, each after a comma: "series", "minute", "kept" and "running". */
void snapshot_totals(uint64_t minute, struct buffer *out);

/* Whether work is in flight, or has ended since that raw time. */
bool snapshot_is_stale(uint64_t since_ns);

#endif
