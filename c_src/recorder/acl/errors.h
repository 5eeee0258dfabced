/* The codes that calls to ACL give: each is counted, and kept with the work that met it.
 *
 * With no request, its execution is kept, or else the call alone. Ordinary answers are no
 * errors: not ready, the end of a sequence, an overflow, a normal abort, a closed channel, and
 * a repeated init or finalize. CANN's text is read for the first three of each call and code in
 * a minute, and not on a thread that has 64 kB which the program has not asked for. */
#ifndef GE_PROF_ACL_ERRORS_H
#define GE_PROF_ACL_ERRORS_H

#include "recorder/monitor/live.h"

/* Whether it is no ordinary answer, such as "not ready". */
bool errors_is_one(int32_t code);

/* Whether few like it have been counted this minute, so that CANN's text is worth reading. */
bool errors_is_among_first(const char *call, int32_t code);

/* Counts one, and describes it. `text` may be NULL, or be mixed with that of earlier ones. Its
 * `count` is 0 if the monitor has no room. */
struct error errors_count(const char *call, int32_t code, const char *text, bool is_mixed);

/* Under the monitor's lock. Returns false if `flight` is NULL. */
bool errors_attach(struct flight *flight, const struct error *error);

/* Keeps one that belongs to no work. */
void errors_keep_alone(const struct error *error);

#endif
