/* The live states of other processes. */
#ifndef GE_PROF_MONITOR_RESCUE_H
#define GE_PROF_MONITOR_RESCUE_H

/* Writes the totals of each that this user's dead processes have left. */
void rescue_live_states(void);

#endif
