/* The `capture_when_slow` option: a short capture, when a route or a model has slowed down.
 *
 * Workers that share a journal folder share the pause for each device, through the file
 * ge_prof_slow_<device>.turn: it has the time of the last capture, and the pause that then
 * began, in seconds. The pause starts again from its least after a quiet hour. The journal gets
 * a `slow_capture` event with the figures. */
#ifndef GE_PROF_KEEPER_SLOW_CAPTURE_H
#define GE_PROF_KEEPER_SLOW_CAPTURE_H

#include <stdbool.h>

/* For the keeper. `take_session` is as in watch.h. */
void slow_capture_tend(bool (*take_session)(void));

/* Under the session's lock: ends one that is under way. */
void slow_capture_end(void);
void slow_capture_forget(void);

#endif
