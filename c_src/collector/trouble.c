#include "collector/trouble.h"

#include "posix/threads.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_SIZE = 1024 };

static struct {
    collector_listener *_Atomic listener;
    atomic_bool told[TROUBLE_KINDS];
    _Atomic uint64_t dropped;
    /* Written under the life-cycle lock. Not thread-local: initial-exec access puts all of a
     * library's thread-local data in the loader's small reserve. */
    char error[MESSAGE_SIZE];
} trouble;

void trouble_report(enum trouble kind, const char *format, ...)
{
    KEEP_ERRNO;
    collector_listener *listener = trouble.listener;
    if (!listener || atomic_exchange(&trouble.told[kind], true))
        return;
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    listener(message, kind == TROUBLE_WRITE || kind == TROUBLE_STALL);
}

void trouble_listen(collector_listener *listener)
{
    trouble.listener = listener;
}

void trouble_rearm(void)
{
    for (int kind = 0; kind < TROUBLE_KINDS; kind++)
        trouble.told[kind] = false;
}

void trouble_count(uint64_t records)
{
    atomic_fetch_add_explicit(&trouble.dropped, records, memory_order_relaxed);
}

uint64_t trouble_dropped(void)
{
    return trouble.dropped;
}

void trouble_forget(void)
{
    trouble.dropped = 0;
}

int32_t trouble_fail(int32_t result, const char *format, ...)
{
    if (*trouble.error)
        return result;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trouble.error, sizeof trouble.error, format, arguments);
    va_end(arguments);
    return result;
}

const char *trouble_error(void)
{
    return trouble.error;
}

void trouble_clear_error(void)
{
    *trouble.error = '\0';
}
