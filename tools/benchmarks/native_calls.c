/* The C side of the native benchmark: what the hooks add to each call, and a clock read. Built
 * with -DACL, it is an ACL that does nothing. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

typedef int call_fn(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#ifdef ACL

#define NOTHING(name)                                                                              \
    int name(void)                                                                                 \
    {                                                                                              \
        return 0;                                                                                  \
    }

/* clang-format off */
NOTHING(aclInit)
NOTHING(aclrtSetDevice)
NOTHING(aclmdlExecute)
NOTHING(aclrtSynchronizeStream)
NOTHING(aclrtMemcpy)
NOTHING(aclrtFree)
/* clang-format on */

int aclrtMalloc(uintptr_t *address)
{
    static uintptr_t last;
    *address = last += 512;
    return 0;
}

#else

#include "ge_prof.h"

enum { ROUNDS = 101, BURST = 10000, HELD = 1000 };

call_fn aclInit, aclrtSetDevice;

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_calls(void *library, const char *name)
{
    call_fn *call = (call_fn *)dlsym(library, name);
    double began = cpu_ns();
    for (int i = 0; i < BURST; i++)
        call(1, 0, 0, 64, 1);
    return (cpu_ns() - began) / BURST;
}

/* Of one allocation or one free, among many that are held. */
static double time_memory(void *library)
{
    call_fn *allocate = (call_fn *)dlsym(library, "aclrtMalloc"),
            *release = (call_fn *)dlsym(library, "aclrtFree");
    uintptr_t addresses[HELD];
    double began = cpu_ns();
    for (int turn = 0; turn < BURST / HELD; turn++) {
        for (int i = 0; i < HELD; i++)
            allocate((uintptr_t)&addresses[i], 512, 0, 0, 0);
        for (int i = 0; i < HELD; i++)
            release(addresses[i], 0, 0, 0, 0);
    }
    return (cpu_ns() - began) / BURST / 2;
}

static double time_clock(void)
{
    struct timespec now;
    double began = cpu_ns();
    for (int i = 0; i < BURST; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return (cpu_ns() - began) / BURST;
}

static double added_to(const char *name, void *bare)
{
    return time_calls(RTLD_DEFAULT, name) - time_calls(bare, name);
}

/* Executions come first, with no request; the rest are within one. */
int main(void)
{
    void *bare = dlopen("libacl_mdl.so", RTLD_NOW);
    double runs[ROUNDS];
    aclInit(0, 0, 0, 0, 0);
    aclrtSetDevice(0, 0, 0, 0, 0);
    for (int round = 0; round < ROUNDS; round++)
        runs[round] = added_to("aclmdlExecute", bare);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t request = ge_prof_request_begin("/", NULL);
        printf("%f %f %f ", runs[round], added_to("aclrtSynchronizeStream", bare),
               added_to("aclrtMemcpy", bare));
        printf("%f %f\n", time_memory(RTLD_DEFAULT) - time_memory(bare), time_clock());
        ge_prof_request_end(request, 0, NULL);
    }
}

#endif
