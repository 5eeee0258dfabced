/* libge_prof_preload.so stands in front of ACL's functions, calls them, and tells the module. Until
 * the first of them is called, it does nothing.
 *
 * A test for a function by dlsym(RTLD_DEFAULT, …), as torch_npu makes, finds our hook even if
 * the installed release lacks it. So the waits with a timeout, aclrtMallocAlign32 and
 * aclrtMallocWithCfg fall back on their plain forms. The rest give ACL_ERROR_API_NOT_SUPPORT,
 * with a warning. */
#ifndef GE_PROF_FORWARD_H
#define GE_PROF_FORWARD_H

#include "acl_calls.h"

#include <stdatomic.h>

typedef int acl_error;
enum { ACL_PROFILER_IS_RUNNING = 100042, ACL_NOT_SUPPORTED = 200001 };

/* NULL if the module cannot be opened; the hooks then only forward. */
extern const struct ge_prof_private_acl *_Atomic forward_module
    __attribute__((visibility("hidden")));

/* The function that the program would have called but for ours; or NULL. It
 * opens the module too, and keeps errno. */
void *forward_find(const char *name, void *ours);

void *forward_find_or(const char *name, void *ours, const char *older);

/* Warns that the program has called such a function, and returns the code for that. */
acl_error forward_missing(const char *name);

#define HOOK __attribute__((visibility("default"))) acl_error

/* Begins a hook, by declaring `real` and `module`. The arguments are those of the function. */
#define FORWARD(function, ...) FORWARD_OR(NULL, function, __VA_ARGS__)

/* A program that looks for a function with dlsym finds our hook, though its CANN may lack that. It
 * then gets what it would have fallen back on: an `older` one, which takes the first of its
 * arguments. */
#define FORWARD_OR(older, function, ...)                                                           \
    static void *_Atomic found;                                                                    \
    __typeof__(&(function)) real = found;                                                          \
    if (__builtin_expect(!real, 0))                                                                \
        found = real = forward_find_or(#function, function, older);                                \
    if (!real)                                                                                     \
        return forward_missing(#function);                                                         \
    const struct ge_prof_private_acl *module = forward_module;                                     \
    if (!module)                                                                                   \
    return real(__VA_ARGS__)

#endif
