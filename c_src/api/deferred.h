/* The start that `ge-prof run` puts off until a process first uses ACL or a model. */
#ifndef GE_PROF_DEFERRED_H
#define GE_PROF_DEFERRED_H

#include <stdbool.h>

/* These three need the session's lock. NULL cancels it. */
void deferred_set(const char *config_path);
bool deferred_was_ever_set(void);
const char *deferred_config(void);

bool deferred_is_set(void);
/* Whether it is set, and this thread is not holding it back. */
bool deferred_is_due(void);
/* With 1, and later with -1. */
void deferred_hold(int change);

#endif
