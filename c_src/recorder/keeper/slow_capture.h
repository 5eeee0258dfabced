/* The `capture_when_slow` option: a short capture, when a route or a model has slowed down. */
#ifndef GE_PROF_KEEPER_SLOW_CAPTURE_H
#define GE_PROF_KEEPER_SLOW_CAPTURE_H

#include <stdbool.h>

/* For the keeper. `take_session` is as in watch.h. */
void slow_capture_tend(bool (*take_session)(void));

/* Under the session's lock: ends one that is under way. */
void slow_capture_end(void);
void slow_capture_forget(void);

#endif
