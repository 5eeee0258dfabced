#include "preload/forward.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODULE "libge_prof.so"

/* Nothing here takes a lock: a hook may be called from a constructor, under the loader's own. */
const struct ge_prof_private_acl *_Atomic forward_module;

/* RTLD_LOCAL, or its Dbg functions would take the place of GE's. */
static void *open_module(void)
{
    void *handle = dlopen(MODULE, RTLD_NOW | RTLD_NOLOAD); /* the program's own copy */
    Dl_info self;
    if (handle || !dladdr(&forward_module, &self))
        return handle;
    char path[PATH_MAX + sizeof MODULE];
    if (realpath(self.dli_fname, path)) /* it may be preloaded through a link */
        memcpy(strrchr(path, '/') + 1, MODULE, sizeof MODULE);
    else
        memcpy(path, MODULE, sizeof MODULE);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void meet_module(void)
{
    static atomic_bool has_failed;
    if (forward_module || has_failed)
        return;
    void *handle = open_module();
    const char *why = handle ? "the program has another release's " MODULE : dlerror();
    const char *(*version)(void) = handle ? dlsym(handle, "ge_prof_version") : NULL;
    bool matches = version && strcmp(version(), GE_PROF_VERSION) == 0;
    const struct ge_prof_private_acl *module =
        matches ? dlsym(handle, "ge_prof_private_acl") : NULL;
    if (module) {
        module->arm();
        forward_module = module;
    } else if (!atomic_exchange(&has_failed, true)) {
        (void)fprintf(stderr, "ge_prof: calls to ACL are not profiled: %s\n", why);
    }
}

struct place {
    size_t left;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct place *place = context;
    if (place->left--)
        return 0;
    (void)snprintf(place->path, sizeof place->path, "%s", library->dlpi_name);
    return 1;
}

/* RTLD_NEXT does not see what was loaded RTLD_LOCAL, and releases differ in which library has a
 * function. So each library is asked. */
static void *find_in_any_library(const char *name, void *ours)
{
    struct place place;
    for (size_t number = 0; place.left = number, dl_iterate_phdr(copy_path, &place); number++) {
        void *handle = *place.path ? dlopen(place.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *address = handle ? dlsym(handle, name) : NULL;
        if (handle)
            dlclose(handle);
        if (address && address != ours)
            return address;
    }
    return NULL;
}

void *forward_find(const char *name, void *ours)
{
    int kept_errno = errno;
    meet_module();
    void *address = dlsym(RTLD_NEXT, name);
    address = address ? address : find_in_any_library(name, ours);
    Dl_info owner;
    if (address && dladdr(address, &owner)) /* held for good, since the hook keeps the address */
        (void)dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    (void)dlerror();
    errno = kept_errno;
    return address;
}

void *forward_find_or(const char *name, void *ours, const char *older)
{
    void *address = forward_find(name, ours);
    return address || !older ? address : dlsym(RTLD_DEFAULT, older);
}

acl_error forward_missing(const char *name)
{
    if (forward_module)
        forward_module->warn_of_missing(name);
    return ACL_NOT_SUPPORTED;
}

static void before_exit(void *unused)
{
    (void)unused;
    if (forward_module)
        forward_module->before_exit();
}

/* A capture must end while CANN's static objects still stand, and those may be made after any
 * atexit of ours. The main thread's thread_local destructors run before all of them. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C++ ABI's names */
__attribute__((weak)) int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object,
                                                   void *library);

__attribute__((constructor)) static void watch_exit(void)
{
    if (__cxa_thread_atexit_impl) /* musl has none, and its programs inherit LD_PRELOAD too */
        __cxa_thread_atexit_impl(before_exit, NULL, &forward_module);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
