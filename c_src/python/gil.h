/* Tells who has the GIL, to a thread that does not have it. */
#ifndef GE_PROF_PYTHON_GIL_H
#define GE_PROF_PYTHON_GIL_H

#include "python/base.h"

/* With the GIL. Where it cannot be found, `python` is left as one whose GIL nobody holds. */
void gil_find(struct ge_prof_private_python *python);

/* Returns once the GIL is let go. Python's own waiters queue anew every 5 ms, so this is woken
 * first.
 */
void gil_queue(void);

#endif
