/* ACL's start, devices and memory, which call libprofapi as aclInit and the runtime do. */
#include "../release.h"
#include "acl/acl.h"
#include "errors.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BAD_PARAMETER = 100000, REPEATED = 100002, BAD_DEVICE = 107001, NO_CONTEXT = 107002 };
enum { PROFILER_IS_RUNNING = 100042, DEVICES = 2, FROM_ACL_JSON = 1, NO_CONFIG = 0xFF };
enum { MOST_BYTES = 1 << 30, NO_MEMORY = 207001 };

int32_t MsprofInit(uint32_t kind, void *text, uint32_t size);
int32_t MsprofFinalize(void);
void standin_free_buffers(void);
int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool is_open);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int sets[DEVICES], contexts[DEVICES], references, default_device = -1;
static __thread int current = -1;

/* The config's "profiler" object must be flat. */
aclError aclInit(const char *config)
{
    if (references++)
        return REPEATED;
    char text[4096] = "";
    FILE *file = config && *config ? fopen(config, "r") : NULL;
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    const char *named = strstr(text, "\"default_device\"");
    default_device = named ? atoi(strpbrk(named, "0123456789")) : -1;
    char *profiler = strstr(text, "\"profiler\"");
    if (!profiler)
        return MsprofInit(NO_CONFIG, NULL, 0), ACL_SUCCESS;
    profiler = strchr(profiler, '{');
    strchr(profiler, '}')[1] = '\0';
    return MsprofInit(FROM_ACL_JSON, profiler, (uint32_t)strlen(profiler)) ? BAD_PARAMETER : 0;
}

aclError aclFinalize(void)
{
    references = 0;
    memset(sets, 0, sizeof sets);
    memset(contexts, 0, sizeof contexts);
    MsprofFinalize();
    return ACL_SUCCESS;
}

/* During a capture that a config opened it is refused, and yet frees the collector's buffers. */
aclError aclprofFinalize(void)
{
    standin_free_buffers();
    return PROFILER_IS_RUNNING;
}

#if HAS_ACL_RT
aclError aclFinalizeReference(uint64_t *left)
{
    aclError code = references > 1 ? (references--, ACL_SUCCESS) : aclFinalize();
    if (left)
        *left = (uint64_t)references;
    return code;
}
#endif

/* libprofapi hears of every opening, and of the last release. */
static aclError change(int *counts, int32_t device, int by)
{
    if (device < 0 || device >= DEVICES)
        return BAD_DEVICE;
    pthread_mutex_lock(&lock);
    counts[device] = counts[device] + by > 0 ? counts[device] + by : 0;
    bool is_open = sets[device] || contexts[device];
    pthread_mutex_unlock(&lock);
    current = is_open ? device : -1;
    if (by > 0 || !is_open)
        MsprofNotifySetDevice(0, (uint32_t)device, is_open);
    return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t device)
{
    return change(sets, device, 1);
}

aclError aclrtResetDevice(int32_t device)
{
    return change(sets, device, -1);
}

aclError aclrtResetDeviceForce(int32_t device)
{
    return change(sets, device, -1000000);
}

aclError aclrtGetDevice(int32_t *device)
{
    if (current < 0 && default_device >= 0)
        change(sets, default_device, 1);
    *device = current;
    return current < 0 ? NO_CONTEXT : ACL_SUCCESS;
}

aclError aclrtCreateContext(aclrtContext *context, int32_t device)
{
    aclError code = change(contexts, device, 1);
    if (!code)
        *context = memcpy(malloc(sizeof device), &device, sizeof device);
    return code;
}

aclError aclrtSetCurrentContext(aclrtContext context)
{
    current = *(int32_t *)context;
    return ACL_SUCCESS;
}

aclError aclrtDestroyContext(aclrtContext context)
{
    int32_t device = *(int32_t *)context;
    free(context);
    return change(contexts, device, -1);
}

aclError aclrtMalloc(void **memory, size_t size, aclrtMemMallocPolicy policy)
{
    (void)policy;
    if (size > MOST_BYTES) {
        standin_fail("there is no room for %zu bytes", size);
        return NO_MEMORY;
    }
    *memory = calloc(1, size);
    return ACL_SUCCESS;
}

aclError aclrtFree(void *memory)
{
    free(memory);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void *to, size_t room, const void *from, size_t size, aclrtMemcpyKind kind)
{
    (void)kind;
    memcpy(to, from, size < room ? size : room);
    return ACL_SUCCESS;
}

aclDataBuffer *aclCreateDataBuffer(void *memory, size_t size)
{
    (void)size;
    return memory;
}

void *aclGetDataBufferAddr(const aclDataBuffer *buffer)
{
    return (void *)buffer;
}

aclError aclDestroyDataBuffer(const aclDataBuffer *buffer)
{
    (void)buffer;
    return ACL_SUCCESS;
}
