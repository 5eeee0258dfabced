/* CANN's error manager. A thread's errors pile up until they are read, and the first is stamped.
 * With no device to ask, ACL repeats its last answer at the end of the next. */
#include "errors.h"
#include "acl/acl.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static __thread char unread[4096], answer[16384];

void standin_fail(const char *format, ...)
{
    char line[512], stamp[32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%F-%T", localtime_r(&now.tv_sec, &(struct tm){0}));
    size_t used = strlen(unread);
    if (used)
        snprintf(unread + used, sizeof unread - used, "        %s\n", line);
    else
        snprintf(unread, sizeof unread,
                 "E19999: Inner Error!\nE19999[PID: %d] %s.%03ld.%03ld (E19999):  "
                 "%s[FUNC:Load][FILE:model.cc][LINE:7]\nTraceBack (most recent call last):\n",
                 getpid(), stamp, now.tv_nsec / 1000000, now.tv_nsec / 1000 % 1000, line);
}

const char *aclGetRecentErrMsg(void)
{
    char old[sizeof answer];
    strcpy(old, aclrtGetDevice(&(int32_t){0}) == ACL_SUCCESS ? "" : answer);
    snprintf(answer, sizeof answer, "%s%s%.8000s", unread, *unread && *old ? "\n" : "", old);
    *unread = '\0';
    return *answer ? answer : NULL;
}

const char *aclrtGetSocName(void)
{
    return "Ascend310P3";
}
