/* Finishes the captures of processes that died. */
#ifndef GE_PROF_RESCUE_H
#define GE_PROF_RESCUE_H

/* Moves the records in this user's orphaned rings into their captures, and deletes the rings. */
void rescue_orphans(void);

#endif
