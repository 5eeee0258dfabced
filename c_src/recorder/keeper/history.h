/* The `device_history` option: keeps the direct collector's history running whenever there is no
 * capture, and tells it which windows to store. The core knows nothing of it. */
#ifndef GE_PROF_KEEPER_HISTORY_H
#define GE_PROF_KEEPER_HISTORY_H

#include "recorder/monitor/notable.h"

/* For the keeper. `take_session` is as in watch.h. */
void history_tend(bool (*take_session)(void));
notable_listener history_note;

/* These need the session's lock. After the first it begins again as soon as it can, and after the
 * second, once that is called with false. */
void history_stop(void);
void history_hold(bool for_programs_profiler);
bool history_is_held(void);

/* For a new session, or a forked child. */
void history_forget(void);

#endif
