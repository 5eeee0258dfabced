/* The registered callbacks and the commands sent to them. Callers hold the life-cycle lock. */
#ifndef GE_PROF_COMMANDS_H
#define GE_PROF_COMMANDS_H

#include "msprof_abi.h"

#include <pthread.h>

/* Held across init, finalize and register, and so across the callbacks; it is recursive, because
 * they may call back in. Report calls never take it. */
extern pthread_mutex_t life_cycle_lock;

/* `device` may be NULL. */
void commands_send(uint32_t type, uint64_t switches, const uint32_t *device);

/* INIT, then START, with no device. Callbacks that register later get both when they do. */
void commands_start(uint64_t switches);
/* STOP, during which callbacks may still report. Returns false if nothing was started. */
bool commands_stop(void);
void commands_finalize(void);

/* In a forked child. A second call does nothing. */
void commands_forked(void);

/* Each collector has these. The first runs with the lock held, and with no callback to tell. */
void collector_at_exit(void);
void collector_in_child(void);

#endif
