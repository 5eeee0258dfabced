/* The life cycle between init and deinit. Most of its functions are declared in ge_prof.h. */
#ifndef GE_PROF_SESSION_H
#define GE_PROF_SESSION_H

#include "ge_prof.h"
#include "module/link/library.h"
#include "module/session/devices.h"

ge_prof_result session_deinit(void);
ge_prof_result session_open_device(struct device device);
/* library_choose, under the session's lock. */
ge_prof_result session_choose_library(const char *collector, struct library_choice *choice);

/* Does what had to wait for the program's next call: registers with a collector that has dropped
 * our callback; and in a forked child, opens what its parent had open, so that a child which only
 * runs another program leaves no trace. */
void session_resume(void);

/* In a forked child, straight after the fork. */
void session_forked(void);

#endif
