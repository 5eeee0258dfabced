/* ACL's models. Each copies 16 bytes of input to its output; one that begins "hang" never returns,
 * and "fail" fails. Calls leave errno at EDOM. The rarer forms check that their arguments came
 * through: each one that is not needed must be its own place in the list, counted from 1. */
#include "../release.h"
#include "acl/acl.h"
#include "errors.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)

enum { BAD_PARAMETER = 100000, BAD_ID = 145003, RUN_FAILED = 507011 };
enum { NOT_A_MODEL = 145000, NO_FILE = 145002, GE_FAILED = 500002 };
enum { MAX_MODELS = 256, TENSOR_SIZE = 16 };

typedef size_t word;

static atomic_bool is_loaded[MAX_MODELS];

static aclError ending(aclError code)
{
    errno = EDOM;
    return code;
}

static aclError load(const void *start, size_t size, uint32_t *id)
{
    int32_t device;
    aclError code = aclrtGetDevice(&device);
    if (code) {
        standin_fail("the context is null");
        return ending(code);
    }
    if (size < 4 || memcmp(start, "IMOD", 4) != 0) {
        standin_fail("the magic number is wrong");
        return ending(NOT_A_MODEL);
    }
    const char *soc = memmem(start, size, "Ascend", 6);
    if (soc && strncmp(soc, aclrtGetSocName(), 10) != 0) {
        standin_fail("Model soc version[%.11s] is not support in this device", soc);
        standin_fail("load model from file failed");
        return ending(GE_FAILED);
    }
    /* As GE does, through whatever stands in front of the runtime. */
    void *weights;
    if (memmem(start, size, "weights", 7))
        aclrtMalloc(&weights, 4096, ACL_MEM_MALLOC_HUGE_FIRST), aclrtSynchronizeStream(NULL);
    for (*id = 1; atomic_exchange(&is_loaded[*id], true);)
        ++*id;
    return ending(ACL_SUCCESS);
}

aclError aclmdlLoadFromFile(const char *path, uint32_t *id)
{
    char start[4096];
    FILE *file = path ? fopen(path, "r") : NULL;
    if (!file)
        return ending(NO_FILE); /* with no text */
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return load(start, size, id);
}

aclError aclmdlUnload(uint32_t id)
{
    return ending(id < MAX_MODELS && atomic_exchange(&is_loaded[id], false) ? 0 : BAD_ID);
}

aclError aclmdlExecute(uint32_t id, const aclmdlDataset *input, aclmdlDataset *output)
{
    if (id >= MAX_MODELS || !is_loaded[id])
        return ending(BAD_ID);
    if (!input)
        return ending(ACL_SUCCESS);
    const void *from = aclGetDataBufferAddr(*(aclDataBuffer *const *)input);
    while (memcmp(from, "hang", 4) == 0)
        sleep(1);
    memcpy(aclGetDataBufferAddr(*(aclDataBuffer **)output), from, TENSOR_SIZE);
    return ending(memcmp(from, "fail", 4) == 0 ? RUN_FAILED : ACL_SUCCESS);
}

#define FORM(name, parameters, came_through, call)                                                 \
    aclError name parameters                                                                       \
    {                                                                                              \
        return (came_through) ? (call) : BAD_PARAMETER;                                            \
    }
#define FOUR word a, word b, word c, word d
#define FROM(first) (a == (first) && b == a + 1 && c == a + 2 && d == a + 3)
#define OF_FILE aclmdlLoadFromFile(path, id)
#define OF_MEMORY load(data, size, id)
#define OF_BUNDLE (is_loaded[bundle] && index < 2 ? load("IMOD", 4, id) : BAD_ID)
#define RUN aclmdlExecute(id, input, output)

/* clang-format off */
FORM(aclmdlLoadFromFileWithMem, (const char *path, uint32_t *id, FOUR), FROM(3), OF_FILE)
FORM(aclmdlLoadFromFileWithQ, (const char *path, uint32_t *id, FOUR), FROM(3), OF_FILE)
FORM(aclmdlLoadFromMem, (const void *data, size_t size, uint32_t *id), true, OF_MEMORY)
FORM(aclmdlLoadFromMemWithMem, (const void *data, size_t size, uint32_t *id, FOUR), FROM(4), OF_MEMORY)
FORM(aclmdlLoadFromMemWithQ, (const void *data, size_t size, uint32_t *id, FOUR), FROM(4), OF_MEMORY)
FORM(aclmdlExecuteAsync, (uint32_t id, void *input, void *output, word a), a == 4, RUN)
FORM(aclmdlExecuteV2, (uint32_t id, void *input, void *output, word a, word b), a == 4 && b == 5, RUN)
#if RELEASE >= 81
FORM(aclmdlExecuteAsyncV2, (uint32_t id, void *input, void *output, word a, word b), a == 4 && b == 5, RUN)
FORM(aclmdlLoadFromModel, (word a, word b, uint32_t *id), a == 1 && b == 2, load("IMOD", 4, id))
FORM(aclmdlBundleLoadFromFile, (const char *path, uint32_t *id), true, OF_FILE)
FORM(aclmdlBundleLoadFromMem, (const void *data, size_t size, uint32_t *id), true, OF_MEMORY)
FORM(aclmdlBundleInitFromFile, (const char *path, word a, word b, uint32_t *id), a == 2 && b == 3, OF_FILE)
FORM(aclmdlBundleInitFromMem, (const void *data, size_t size, word a, word b, uint32_t *id), a == 3 && b == 4, OF_MEMORY)
FORM(aclmdlBundleGetModelId, (uint32_t bundle, size_t index, uint32_t *id), true, OF_BUNDLE)
FORM(aclmdlBundleLoadModel, (uint32_t bundle, size_t index, uint32_t *id), true, OF_BUNDLE)
FORM(aclmdlBundleLoadModelWithMem, (uint32_t bundle, size_t index, FOUR, uint32_t *id), FROM(3), OF_BUNDLE)
FORM(aclmdlBundleLoadModelWithConfig, (uint32_t bundle, size_t index, word a, uint32_t *id), a == 3, OF_BUNDLE)
FORM(aclmdlBundleUnload, (uint32_t bundle), true, aclmdlUnload(bundle))
FORM(aclmdlBundleUnloadModel, (uint32_t bundle, uint32_t id), is_loaded[bundle], aclmdlUnload(id))
#endif
/* clang-format on */

enum { LOAD_TYPE = 1, PATH, ADDRESS, SIZE, FROM_MEMORY = 3 };

struct aclmdlConfigHandle {
    word options[SIZE + 1];
    char path[256];
};

aclmdlConfigHandle *aclmdlCreateConfigHandle(void)
{
    return calloc(1, sizeof(aclmdlConfigHandle));
}

aclError aclmdlSetConfigOpt(aclmdlConfigHandle *config, int option, const void *value, size_t size)
{
    if (option > SIZE || size != sizeof(word))
        return BAD_PARAMETER;
    if (option == PATH)
        snprintf(config->path, sizeof config->path, "%s", *(char *const *)value);
    memcpy(&config->options[option], value, size);
    return ACL_SUCCESS;
}

aclError aclmdlLoadWithConfig(const aclmdlConfigHandle *config, uint32_t *id)
{
    if (config->options[LOAD_TYPE] == FROM_MEMORY)
        return load((void *)config->options[ADDRESS], config->options[SIZE], id);
    return aclmdlLoadFromFile(config->path, id);
}

FORM(aclmdlDestroyConfigHandle, (void *config), true, (free(config), 0))

aclmdlDesc *aclmdlCreateDesc(void)
{
    return malloc(1);
}

FORM(aclmdlGetDesc, (aclmdlDesc * description, uint32_t id), description &&is_loaded[id], 0)
FORM(aclmdlDestroyDesc, (aclmdlDesc * description), true, (free(description), 0))

size_t aclmdlGetInputSizeByIndex(aclmdlDesc *description, size_t index)
{
    return description && index == 0 ? TENSOR_SIZE : 0;
}

size_t aclmdlGetOutputSizeByIndex(aclmdlDesc *description, size_t index)
{
    return aclmdlGetInputSizeByIndex(description, index);
}

aclmdlDataset *aclmdlCreateDataset(void)
{
    return malloc(sizeof(aclDataBuffer *));
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset *dataset, aclDataBuffer *buffer)
{
    *(aclDataBuffer **)dataset = buffer;
    return ACL_SUCCESS;
}

FORM(aclmdlDestroyDataset, (const aclmdlDataset *dataset), true, (free((void *)dataset), 0))
