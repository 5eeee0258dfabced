/* The C side of the native benchmark: what the hook adds to aclmdlExecute, and a clock read. Built
 * with -DACL, it is an ACL that does nothing. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

typedef int execute_fn(uint32_t id, const void *input, void *output);

#ifdef ACL

int aclInit(const char *config)
{
    return config != NULL;
}

int aclmdlExecute(uint32_t id, const void *input, void *output)
{
    return !id || input != output;
}

#else

enum { ROUNDS = 101, BURST = 10000 };

int aclInit(const char *config);
execute_fn aclmdlExecute;

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_calls(execute_fn *execute)
{
    double began = cpu_ns();
    for (int i = 0; i < BURST; i++)
        execute(1, NULL, NULL);
    return (cpu_ns() - began) / BURST;
}

static double time_clock(void)
{
    struct timespec now;
    double began = cpu_ns();
    for (int i = 0; i < BURST; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return (cpu_ns() - began) / BURST;
}

int main(void)
{
    execute_fn *bare = (execute_fn *)dlsym(dlopen("libacl_mdl.so", RTLD_NOW), "aclmdlExecute");
    aclInit(NULL);
    for (int round = 0; round < ROUNDS; round++)
        printf("%f %f\n", time_calls(aclmdlExecute) - time_calls(bare), time_clock());
}

#endif
