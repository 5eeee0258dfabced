/* The live states of other processes.
 *
 * A dead process's is written into its folder by that user's monitored processes: each as it
 * starts, and every 30 s. One whose folder cannot be seen stays, as a ring does. So does one
 * that the disk refused, for the latest 32 such workers. */
#ifndef GE_PROF_MONITOR_RESCUE_H
#define GE_PROF_MONITOR_RESCUE_H

/* Writes the totals of each that this user's dead processes have left. */
void rescue_live_states(void);

#endif
