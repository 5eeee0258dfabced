#include "posix/process.h"

#include "core/base/clocks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The number after that many spaces, counted from the end of the program's name if there is one. */
static int64_t read_field(const char *path, int spaces)
{
    char text[512];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size < 0 ? 0 : size] = '\0';
    const char *name_end = strrchr(text, ')'), *at = name_end ? name_end : text;
    while (at && spaces--)
        at = strchr(at + (*at != '\0'), ' ');
    return at ? strtoll(at, NULL, 10) : -1;
}

int64_t process_resident_bytes(void)
{
    int64_t pages = read_field("/proc/self/statm", 1);
    return pages < 0 ? -1 : pages * sysconf(_SC_PAGESIZE);
}

int64_t process_age_ns(void)
{
    enum { START_TIME = 20 };
    int64_t ticks = read_field("/proc/self/stat", START_TIME);
    int64_t age_ns =
        (int64_t)clock_read_ns(CLOCK_BOOTTIME) - ticks * ((int64_t)NS_PER_S / sysconf(_SC_CLK_TCK));
    return ticks < 0 || age_ns < 0 ? -1 : age_ns;
}
