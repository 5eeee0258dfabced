/* As much of AscendCL as the tests' programs and the example use. */
#ifndef STANDIN_ACL_H
#define STANDIN_ACL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef int aclError;
typedef void *aclrtContext;
typedef struct aclDataBuffer aclDataBuffer;
typedef struct aclmdlDataset aclmdlDataset;
typedef struct aclmdlDesc aclmdlDesc;
typedef struct aclmdlConfigHandle aclmdlConfigHandle;

enum { ACL_SUCCESS = 0 };
typedef enum { ACL_MEM_MALLOC_HUGE_FIRST } aclrtMemMallocPolicy;
typedef enum { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST } aclrtMemcpyKind;

aclError aclInit(const char *config);
aclError aclFinalize(void);
aclError aclFinalizeReference(uint64_t *left);
const char *aclGetRecentErrMsg(void);
const char *aclrtGetSocName(void);
aclError aclprofFinalize(void);
aclError aclrtSetDevice(int32_t device);
aclError aclrtGetDevice(int32_t *device);
aclError aclrtResetDevice(int32_t device);
aclError aclrtResetDeviceForce(int32_t device);
aclError aclrtCreateContext(aclrtContext *context, int32_t device);
aclError aclrtSetCurrentContext(aclrtContext context);
aclError aclrtDestroyContext(aclrtContext context);
aclError aclrtMalloc(void **memory, size_t size, aclrtMemMallocPolicy policy);
aclError aclrtFree(void *memory);
aclError aclrtMemcpy(void *to, size_t room, const void *from, size_t size, aclrtMemcpyKind kind);
aclError aclrtSynchronizeStream(void *stream);
aclDataBuffer *aclCreateDataBuffer(void *memory, size_t size);
aclError aclDestroyDataBuffer(const aclDataBuffer *buffer);
void *aclGetDataBufferAddr(const aclDataBuffer *buffer);

aclError aclmdlLoadFromFile(const char *path, uint32_t *id);
aclError aclmdlUnload(uint32_t id);
aclError aclmdlExecute(uint32_t id, const aclmdlDataset *input, aclmdlDataset *output);
aclmdlDesc *aclmdlCreateDesc(void);
aclError aclmdlGetDesc(aclmdlDesc *description, uint32_t id);
size_t aclmdlGetInputSizeByIndex(aclmdlDesc *description, size_t index);
size_t aclmdlGetOutputSizeByIndex(aclmdlDesc *description, size_t index);
aclError aclmdlDestroyDesc(aclmdlDesc *description);
aclmdlDataset *aclmdlCreateDataset(void);
aclError aclmdlAddDatasetBuffer(aclmdlDataset *dataset, aclDataBuffer *buffer);
aclError aclmdlDestroyDataset(const aclmdlDataset *dataset);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
