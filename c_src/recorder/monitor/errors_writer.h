/* Adds a flight's errors to its record, as parts. It takes the monitor's lock. */
#ifndef GE_PROF_MONITOR_ERRORS_WRITER_H
#define GE_PROF_MONITOR_ERRORS_WRITER_H

#include "core/base/buffer.h"
#include "recorder/monitor/layout.h"

void errors_write(struct buffer *out, const struct live *live, const struct flight *flight);

#endif
