#include "collector/faults.h"

#include "core/base/locks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MESSAGE_SIZE = 1024 };

static struct {
    collector_listener *_Atomic listener;
    _Atomic uint64_t dropped;
    /* Written under the life-cycle lock. Not thread-local: initial-exec access puts all of a
     * library's thread-local data in the loader's small reserve. */
    char error[MESSAGE_SIZE];
} trouble;

struct report {
    struct report *next;
    int disk_error;
    char message[MESSAGE_SIZE];
};

static FAST_THREAD_LOCAL struct report *untold;

static void tell(void)
{
    for (struct report *report; (report = untold); free(report)) {
        untold = report->next;
        atomic_load (&trouble.listener)(report->message, report->disk_error);
    }
}

void faults_report(int disk_error, const char *format, ...)
{
    KEEP_ERRNO;
    struct report *report = trouble.listener ? calloc(1, sizeof *report) : NULL, **last = &untold;
    if (!report)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(report->message, sizeof report->message, format, arguments);
    va_end(arguments);
    report->disk_error = disk_error;
    while (*last)
        last = &(*last)->next;
    *last = report;
    locks_after(tell);
}

void faults_listen(collector_listener *listener)
{
    trouble.listener = listener;
}

void faults_count(uint64_t records)
{
    atomic_fetch_add_explicit(&trouble.dropped, records, memory_order_relaxed);
}

uint64_t faults_dropped(void)
{
    return trouble.dropped;
}

void faults_forget(void)
{
    trouble.dropped = 0;
}

int32_t faults_fail(int32_t result, const char *format, ...)
{
    if (*trouble.error)
        return result;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trouble.error, sizeof trouble.error, format, arguments);
    va_end(arguments);
    return result;
}

const char *faults_error(void)
{
    return trouble.error;
}

void faults_clear_error(void)
{
    *trouble.error = '\0';
}
