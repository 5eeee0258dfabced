/* ACL's waits, queries and shapes; and the runtime's callbacks for faults. What comes of a wait is
 * set beforehand. The oldest release lacks the newer calls. */
#include "../release.h"
#include "acl/acl.h"
#include "errors.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)

typedef size_t word;
static _Atomic word wait_us, wait_code, is_done, waits;
static const char *faulted;
static void (*on_fault)(void *);

void standin_set_wait(word us, word code, const char *kernel)
{
    wait_us = us;
    wait_code = code;
    faulted = kernel ? strdup(kernel) : NULL;
}

void standin_set_done(word done)
{
    is_done = done;
}

word standin_waits(void)
{
    return waits;
}

int rtRegTaskFailCallbackByModule(const char *module, void (*callback)(void *))
{
    on_fault = *module ? callback : NULL;
    return 0;
}

aclError aclrtSynchronizeStream(void *stream)
{
    (void)stream;
    waits++;
    usleep((unsigned)wait_us);
    /* Its kind, at byte 24, says that a core faulted; and the kernel's name is at byte 88. */
    word fault[64] = {[3] = 2, [11] = (word)faulted};
    if (faulted && on_fault)
        on_fault(fault);
    if (wait_code)
        standin_fail("the stream failed with %zu", (word)wait_code);
    return (aclError)wait_code;
}

#define WAIT(name)                                                                                 \
    aclError name(void)                                                                            \
    {                                                                                              \
        return aclrtSynchronizeStream(NULL);                                                       \
    }
#define SUCCEEDS(name)                                                                             \
    aclError name(void)                                                                            \
    {                                                                                              \
        return ACL_SUCCESS;                                                                        \
    }

/* clang-format off */
WAIT(aclrtSynchronizeEvent)
WAIT(aclrtSynchronizeDevice)
SUCCEEDS(aclrtRecordEvent)
SUCCEEDS(aclrtStreamWaitEvent)
SUCCEEDS(aclmdlSetDynamicBatchSize)
SUCCEEDS(aclmdlSetDynamicHWSize)
SUCCEEDS(aclmdlSetInputDynamicDims)
SUCCEEDS(aclmdlSetDatasetTensorDesc)
#if RELEASE >= 81
WAIT(aclrtSynchronizeStreamWithTimeout)
#endif
/* clang-format on */

aclError aclrtQueryEventStatus(word event, int32_t *status)
{
    *status = event && is_done;
    return ACL_SUCCESS;
}

aclError aclrtStreamQuery(word stream, int32_t *status)
{
    *status = !(stream && is_done);
    return ACL_SUCCESS;
}

aclError acldvppMalloc(void **memory, size_t size)
{
    return aclrtMalloc(memory, size, ACL_MEM_MALLOC_HUGE_FIRST);
}

aclError acldvppFree(void *memory)
{
    return aclrtFree(memory);
}

/* Here a description is its number of dims, and then those. */
size_t aclGetTensorDescNumDims(const int64_t *description)
{
    return (size_t)*description;
}

aclError aclGetTensorDescDimV2(const int64_t *description, size_t index, int64_t *size)
{
    *size = description[1 + index];
    return ACL_SUCCESS;
}
