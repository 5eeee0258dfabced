/* The `device_history` option: keeps the direct collector's history running whenever there is no
 * capture, and tells it which windows to store. The core knows nothing of it.
 *
 * It runs at L0 with no API spans. Stored are the models' names, the windows of kept and
 * overdue executions, and up to three runs before each; the rest does not count as dropped.
 * Ordinary work may take 0.3 MB of a minute's 1.6 MB. A folder is closed after an hour, or once
 * it has passed a quarter of "folder_limit". */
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
