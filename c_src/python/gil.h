/* Tells who has the GIL, to a thread that does not have it. */
#ifndef GE_PROF_PYTHON_GIL_H
#define GE_PROF_PYTHON_GIL_H

#include "python/base.h"

/* With the GIL. Where it cannot be found, `python` is left as one whose GIL nobody holds. */
void gil_find(struct ge_prof_private_python *python);

/* Returns once the GIL is let go. Python's own waiters queue anew at each switch interval, so this
 * is woken first. One of them that woke just then would still be ahead, so while one call keeps the
 * GIL from `gil_take_now`, the interval is 50 ms, until `gil_let_go`. */
void gil_queue(void);

/* As PyGILState_Ensure, but the holder is asked to let go at once. A waiter otherwise asks only
 * after 5 ms in which the GIL was never let go, so it would always find a thread that makes system
 * calls in one of those, however short. Until this returns, or `end_hurry` is called, Python's
 * switch interval is some microseconds. */
PyGILState_STATE gil_take_now(void);
void gil_let_go(PyGILState_STATE state);

#endif
