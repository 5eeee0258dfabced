/* How a program's code and error read, for a load, an execution or a request. */
#ifndef GE_PROF_FAILURE_H
#define GE_PROF_FAILURE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

/* Returns whether they mean a failure; if so, it has written `text`. */
static inline bool failure_describe(char *text, size_t room, int64_t code, const char *error)
{
    if (error && *error)
        (void)snprintf(text, room, code ? "%s (code %" PRId64 ")" : "%s", error, code);
    else if (error || code)
        (void)snprintf(text, room, code ? "code %" PRId64 : "failed", code);
    return error || code;
}

#endif
