/* Adds a flight's samples to its WORK record, and then each stack that they or its parts name. */
#ifndef GE_PROF_MONITOR_STACKS_WRITER_H
#define GE_PROF_MONITOR_STACKS_WRITER_H

#include "core/base/buffer.h"
#include "recorder/monitor/parts.h"

void stacks_write(struct buffer *out, const struct live *live, const struct flight *flight,
                  const struct parts *parts);

#endif
