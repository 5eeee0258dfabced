/* What went wrong: the last failed call, and trouble during a capture. */
#ifndef GE_PROF_FAULTS_H
#define GE_PROF_FAULTS_H

#include "core/base/buffer.h"
#include "core/extension.h"

#define NOT_OF_DISK 0

/* Tells the listener, once this thread holds no lock. `disk_error` is as for the listener. */
PRINTF_LIKE(2) void faults_report(int disk_error, const char *format, ...);
void faults_listen(collector_listener *listener);

void faults_count(uint64_t records);
uint64_t faults_dropped(void);
/* In a forked child. */
void faults_forget(void);

/* Notes why a call fails, unless an earlier cause has been noted since the last clearing, and
 * returns `result`. These need the life-cycle lock. */
PRINTF_LIKE(2) int32_t faults_fail(int32_t result, const char *format, ...);
const char *faults_error(void);
void faults_clear_error(void);

/* For steps that are all tried: the earlier failure, if there was one. */
static inline int32_t first_of(int32_t first, int32_t next)
{
    return first ? first : next;
}

#endif
