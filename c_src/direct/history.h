/* A device's history: a capture whose records stay in the ring until it needs their room. They are
 * then stored if they lie in a window that was asked for. The times of the rest go to the stream
 * `ge_prof_gaps`, so that a reader knows what is whole. */
#ifndef GE_PROF_DIRECT_HISTORY_H
#define GE_PROF_DIRECT_HISTORY_H

#include "collector/drain.h"
#include "core/extension.h"
#include "direct/driver.h"

extern const struct sieve history_sieve;

/* Around the capture's opening; and before its close, which returns whether a window was asked for.
 * These need the life-cycle lock. */
void history_prepare(const struct folder_part *host);
void history_begin(void);
bool history_end(void);
/* In a forked child. */
void history_forget(void);

/* From history_prepare to history_end. */
bool history_is_on(void);

/* How to read the times of a channel's stream. `record_size` is as in framing.h. */
void history_set_clock(uint16_t stream, unsigned record_size, const struct driver_anchor *anchor,
                       double mhz);

/* As the extension's `keep`. */
int64_t history_keep(uint64_t since_ns, uint64_t until_ns, enum window_rank rank);

#endif
