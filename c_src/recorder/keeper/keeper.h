/* The keeper: the module's one thread. It runs only if the config gives it something to do. */
#ifndef GE_PROF_KEEPER_H
#define GE_PROF_KEEPER_H

#include <stdint.h>

/* These two need the session's lock. The config was read no earlier than `read_at_ns`. */
void keeper_start(uint64_t read_at_ns);
void keeper_stop(void);
/* Under the same lock, with the windows of the last work that was kept. */
void keeper_end_history(void);

/* Has `job` run under the session's lock, and waits for that up to a limit. Where there is a keeper
 * it runs there: an exit in a signal's handler may come from within malloc. */
void keeper_run(void (*job)(void), uint64_t limit_ns);
/* At exit, so that no capture opens. */
void keeper_stop_watching(void);

/* In a forked child, after session_forked. */
void keeper_forked(void);
/* At its first call, with the session's lock. */
void keeper_resume(void);

#endif
