/* When the journal is on. Callers hold the session's lock. */
#ifndef GE_PROF_RECORDER_JOURNALING_H
#define GE_PROF_RECORDER_JOURNALING_H

#include "recorder/options.h"

/* Opens it, if the config or a capture needs it. Then the second keeps it, or after a failure
 * takes it back. */
ge_prof_result journaling_begin(const struct config *config, bool wants_capture);
void journaling_confirm(ge_prof_result result);

/* Opens it in the config's folder, which has changed. */
ge_prof_result journaling_move(const struct config *config);

/* After a capture: closes it, unless an option keeps it on. */
void journaling_end(const struct config *config);

#endif
