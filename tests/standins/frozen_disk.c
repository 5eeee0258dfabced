/* Preloaded, this makes the collector's writer hang in its writes while the file "frozen" exists.
 */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    while (syscall(SYS_gettid) != getpid() && access("frozen", F_OK) == 0)
        usleep(1000);
    return syscall(SYS_pwrite64, fd, data, size, offset);
}
