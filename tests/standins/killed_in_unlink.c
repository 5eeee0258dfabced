/* Preloaded, this kills the process at the $KILL_AT'th deletion of a slice: just before it for an
 * odd number, and just after it for an even one. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlinkat(int folder, const char *name, int flags)
{
    static int count;
    const char *at = getenv("KILL_AT");
    int dies = at && strstr(name, ".slice_") && !strstr(name, ".done") && ++count == atoi(at);
    int result = dies && count % 2 ? 0 : (int)syscall(SYS_unlinkat, folder, name, flags);
    if (dies)
        raise(SIGKILL);
    return result;
}
