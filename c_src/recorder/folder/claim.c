#include "recorder/folder/claim.h"

#include "posix/files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

static struct {
    struct descriptor file;
    bool is_made;
    char path[PATH_MAX + sizeof CLAIM_NAME];
} claim;

static bool lock(const char *path, int flags)
{
    int fd = descriptor_open(&claim.file, AT_FDCWD, path, O_WRONLY | O_NOFOLLOW | flags);
    return fd >= 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

/* It gets its name only once it is locked, or the capture would seem finished meanwhile. */
static bool make(void)
{
    char unnamed[sizeof claim.path + 1];
    (void)snprintf(unnamed, sizeof unnamed, "%s~", claim.path);
    if (lock(unnamed, O_CREAT) && rename(unnamed, claim.path) == 0)
        return true;
    (void)remove(unnamed);
    descriptor_close(&claim.file);
    return false;
}

void claim_take(const char *capture)
{
    claim_release();
    (void)snprintf(claim.path, sizeof claim.path, "%s/" CLAIM_NAME, capture);
    claim.is_made = make();
}

void claim_tend(void)
{
    if (*claim.path && !claim.is_made)
        claim.is_made = make();
    else if (*claim.path && descriptor_get(&claim.file) < 0)
        lock(claim.path, 0);
}

void claim_release(void)
{
    descriptor_close(&claim.file);
    *claim.path = '\0';
}
