/* What the system knows of this process. What it does not know is -1. */
#ifndef GE_PROF_PROCESS_H
#define GE_PROF_PROCESS_H

#include <stdint.h>

int64_t process_resident_bytes(void);

/* Since its fork, to a hundredth of a second. */
int64_t process_age_ns(void);

#endif
