/* Preloaded, this hangs every thread but the main one in pwrite while the file "frozen" exists. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    while (syscall(SYS_gettid) != getpid() && access("frozen", F_OK) == 0)
        usleep(1000);
    return syscall(SYS_pwrite64, fd, data, size, offset);
}
