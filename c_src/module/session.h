/* The life cycle between init and deinit. Most of its functions are declared in ge_prof.h. */
#ifndef GE_PROF_SESSION_H
#define GE_PROF_SESSION_H

#include "ge_prof.h"
#include "module/devices.h"

ge_prof_result session_deinit(void);
ge_prof_result session_open_device(struct device device);

/* In a forked child, opens what its parent had open; otherwise does nothing. The child does this
 * at its first call, so that one which only runs another program leaves no trace. */
void session_resume(void);

/* In a forked child, straight after the fork. */
void session_forked(void);

#endif
