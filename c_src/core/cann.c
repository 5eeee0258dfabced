#include "core/cann.h"

#include "core/base/loaded.h"
#include "core/base/locks.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *cann_open(const char *file_name, struct buffer *why)
{
    IN_LIBC;
    void *handle = loaded_open(file_name);
    if (handle || (handle = dlopen(file_name, RTLD_NOW | RTLD_LOCAL)))
        return handle;
    buffer_format(why, "not in the process; on the loader's path: %s; ", dlerror());
    const char *home = getenv("ASCEND_HOME_PATH");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/lib64/%s", home ? home : "", file_name);
    if (!home || !*home)
        buffer_add_text(why, "ASCEND_HOME_PATH is not set");
    else if (!(handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        buffer_format(why, "under ASCEND_HOME_PATH: %s", dlerror());
    return handle;
}

/* From 8.5 the runtime is in libacl_rt.so, and a program need not load libascendcl.so at all. */
void *cann_acl_symbol(const char *name)
{
    void *address = loaded_symbol("libacl_rt.so", name);
    return address ? address : loaded_symbol("libascendcl.so", name);
}

int32_t cann_init(MsprofInitFn *init, char *profiler)
{
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    int32_t result = init(MSPROF_INIT_ACL_JSON, profiler, (uint32_t)strlen(profiler));
    sigaction(SIGINT, &before, NULL);
    return result;
}

int32_t cann_finalize(MsprofFinalizeFn *finalize)
{
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    int32_t result = finalize();
    sigaction(SIGINT, &before, NULL);
    return result;
}

/* An init during a capture succeeds with its text unread. At any other time an empty text fails. */
bool cann_has_capture(MsprofInitFn *init)
{
    char empty[] = "";
    return loaded_has(CANN_BACK) && cann_init(init, empty) == MSPROF_OK;
}
