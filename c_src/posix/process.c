#include "posix/process.h"

#include "core/base/clocks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool process_read(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);
    if (fd >= 0)
        close(fd);
    text[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

int64_t process_field(const char *text, int spaces)
{
    const char *name_end = strrchr(text, ')'), *at = name_end ? name_end : text;
    while (at && spaces--)
        at = strchr(at + (*at != '\0'), ' ');
    return at ? strtoll(at, NULL, 0) : -1;
}

static int64_t read_field(const char *path, int spaces)
{
    char text[512];
    return process_read(path, text, sizeof text) ? process_field(text, spaces) : -1;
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
