#include "module/folder/claim.h"

#include "posix/files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

static struct {
    struct descriptor file;
    char path[PATH_MAX + sizeof CLAIM_NAME];
} claim;

static bool lock(const char *path, int flags)
{
    int fd = descriptor_open(&claim.file, AT_FDCWD, path, O_WRONLY | O_NOFOLLOW | flags);
    return fd >= 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

/* It gets its name only once it is locked, or the capture would seem finished meanwhile. */
void claim_take(const char *capture)
{
    char unnamed[sizeof claim.path + 1];
    claim_release();
    (void)snprintf(claim.path, sizeof claim.path, "%s/" CLAIM_NAME, capture);
    (void)snprintf(unnamed, sizeof unnamed, "%s~", claim.path);
    if (!lock(unnamed, O_CREAT) || rename(unnamed, claim.path) != 0) {
        (void)remove(unnamed);
        claim_release();
    }
}

void claim_tend(void)
{
    if (*claim.path && descriptor_get(&claim.file) < 0)
        lock(claim.path, 0);
}

void claim_release(void)
{
    descriptor_close(&claim.file);
    *claim.path = '\0';
}
