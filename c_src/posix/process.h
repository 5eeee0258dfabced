/* What the system knows of this process. What it does not know is -1. */
#ifndef GE_PROF_PROCESS_H
#define GE_PROF_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The start of one of the kernel's files, with a terminator. */
bool process_read(const char *path, char *text, size_t room);

/* The number after that many spaces, counted from the end of the program's name if there is one. */
int64_t process_field(const char *text, int spaces);

int64_t process_resident_bytes(void);

/* Since its fork, to a hundredth of a second. */
int64_t process_age_ns(void);

#endif
