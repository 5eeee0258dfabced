/* A forked child's first call opens what its parent had open. That has a thread to itself, so that
 * a stalled disk cannot keep a request. */
#ifndef GE_PROF_API_RESUME_H
#define GE_PROF_API_RESUME_H

/* Starts `resume`, if this is the first call. All calls together wait a second for it at most. */
void resume_aside(void (*resume)(void));

/* In a forked child. */
void resume_forget(void);

#endif
