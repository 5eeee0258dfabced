/* Keeps the program's calls that set a device out of our own MsprofInit and MsprofFinalize. One
 * that meets CANN's finalize starts the collector's threads anew, and the process then crashes at
 * exit. The hooks pass through it with the ge_prof_private_turnstile calls. */
#ifndef GE_PROF_TURNSTILE_H
#define GE_PROF_TURNSTILE_H

/* Holds new calls back, and waits for those that are under way. Needs the session's lock. */
void turnstile_close(void);
void turnstile_open(void);

/* In a forked child. */
void turnstile_forget(void);

#endif
