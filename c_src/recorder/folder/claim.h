/* A file in a capture that says that ge_prof opened it, whichever collector writes it. It is locked
 * for as long as the capture is open. Callers hold the session's lock. */
#ifndef GE_PROF_CLAIM_H
#define GE_PROF_CLAIM_H

#define CLAIM_NAME "ge_prof_claim"

void claim_take(const char *capture);
/* Makes it if the folder has appeared since, as CANN's does at the first START; and takes the lock
 * again if the host has closed its descriptor. */
void claim_tend(void);
/* Also for a forked child, whose copy would keep the lock after its parent's death. */
void claim_release(void);

#endif
