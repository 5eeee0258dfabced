#include "preload/load_configs.h"

#include "preload/errors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONFIGS = 1024 }; /* past it, a load has no name */
enum { LOAD_TYPE = 1, PATH, ADDRESS, SIZE };
enum { FROM_MEMORY = 3, FROM_MEMORY_WITH_MEMORY = 4, FROM_MEMORY_WITH_QUEUES = 6 };

/* As in ACL, a handle must not be changed while another thread uses it. */
static struct config {
    const void *_Atomic handle;
    size_t type, size;
    char *path;
    const void *data;
} configs[MAX_CONFIGS];

static struct config *find(const void *handle)
{
    for (size_t i = 0; handle && i < MAX_CONFIGS; i++)
        if (configs[i].handle == handle)
            return &configs[i];
    return NULL;
}

static struct config *find_or_add(const void *handle)
{
    struct config *config = find(handle);
    for (size_t i = 0; !config && i < MAX_CONFIGS; i++)
        if (atomic_compare_exchange_strong(&configs[i].handle, &(const void *){NULL}, handle))
            config = &configs[i];
    return config;
}

static void set_path(struct config *config, const char *path)
{
    int kept_errno = errno;
    free(config->path);
    config->path = path ? strdup(path) : NULL;
    errno = kept_errno;
}

struct ge_prof_private_source load_configs_source(const void *handle)
{
    const struct config *config = find(handle);
    if (!config)
        return (struct ge_prof_private_source){0};
    if (config->type == FROM_MEMORY || config->type == FROM_MEMORY_WITH_MEMORY ||
        config->type == FROM_MEMORY_WITH_QUEUES)
        return (struct ge_prof_private_source){.data = config->data, .size = config->size};
    return (struct ge_prof_private_source){.path = config->path};
}

/* `value` points to the value, even where that is a pointer. */
HOOK aclmdlSetConfigOpt(void *handle, int option, const void *value, size_t size)
{
    FORWARD(aclmdlSetConfigOpt, handle, option, value, size);
    CALL(handle, option, value, size);
    bool matters = !code && option >= LOAD_TYPE && option <= SIZE && size == sizeof(void *);
    struct config *config = matters ? find_or_add(handle) : NULL;
    if (config && option == PATH)
        set_path(config, *(const char *const *)value);
    else if (config && option == ADDRESS)
        config->data = *(const void *const *)value;
    else if (config)
        *(option == SIZE ? &config->size : &config->type) = *(const size_t *)value;
    return code;
}

/* First, since another thread may be given this address at once. */
HOOK aclmdlDestroyConfigHandle(void *handle)
{
    FORWARD(aclmdlDestroyConfigHandle, handle);
    struct config *config = find(handle);
    if (config) {
        set_path(config, NULL);
        config->type = config->size = 0;
        config->data = NULL;
        config->handle = NULL;
    }
    return real(handle);
}
