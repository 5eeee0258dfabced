/* Finishes the captures of processes that died.
 *
 * If the folder cannot be seen from here, as from another container, the ring stays: the newest
 * 8 such rings, for 7 days. */
#ifndef GE_PROF_RESCUE_H
#define GE_PROF_RESCUE_H

/* Moves the records in this user's orphaned rings into their captures, and deletes the rings. */
void rescue_orphans(void);

#endif
