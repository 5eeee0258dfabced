/* The hooks of ACL's waits, copies, memory and shapes, from one list. Every argument of these is a
 * number or a pointer, so each passes through as a word. */
#include "preload/errors.h"

typedef uintptr_t word;

#define TAKES_0 void
#define TAKES_1 word a
#define TAKES_2 TAKES_1, word b
#define TAKES_3 TAKES_2, word c
#define TAKES_4 TAKES_3, word d
#define TAKES_5 TAKES_4, word e
#define TAKES_6 TAKES_5, word f
#define TAKES_7 TAKES_6, word g
#define GIVES_0
#define GIVES_1 a
#define GIVES_2 a, b
#define GIVES_3 a, b, c
#define GIVES_4 a, b, c, d
#define GIVES_5 a, b, c, d, e
#define GIVES_6 a, b, c, d, e, f
#define GIVES_7 a, b, c, d, e, f, g

enum { MAX_DIMS = 128, WHOLE = -1 };

struct dims {
    char name[128];
    size_t count;
    int64_t dims[MAX_DIMS];
};

static void set_dims(word dataset, const struct dims *dims)
{
    forward_module->set_shape(dataset, WHOLE, "", dims->dims,
                              dims->count < MAX_DIMS ? dims->count : MAX_DIMS);
}

static void set_description(word dataset, word description, word input)
{
    enum { SHOWN = 8 };
    static void *_Atomic found[2];
    if (!found[1]) {
        found[0] = forward_find("aclGetTensorDescNumDims", NULL);
        found[1] = forward_find("aclGetTensorDescDimV2", NULL);
    }
    size_t (*rank_of)(word) = found[0];
    acl_error (*dim_of)(word, size_t, int64_t *) = found[1];
    size_t rank = description && rank_of && dim_of ? rank_of(description) : 0, count = 0;
    int64_t dims[SHOWN];
    while (rank <= MAX_DIMS && count < rank && count < SHOWN &&
           dim_of(description, count, &dims[count]) == 0)
        count++;
    forward_module->set_shape(dataset, (int64_t)input, "", dims, count);
}

#define ADDRESS_AT(place) (call.answer = *(word *)(place))
#define DONE_IF(status) (call.answer = *(int32_t *)b == (status))
#define SHAPE(word, ...)                                                                           \
    module->set_shape(b, WHOLE, word, (int64_t[]){__VA_ARGS__},                                    \
                      sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

#define WRAP(function, count, does, one, other, then, older)                                       \
    HOOK function(TAKES_##count)                                                                   \
    {                                                                                              \
        FORWARD_OR(older, function, GIVES_##count);                                                \
        DESCRIBE(.kind = GE_PROF_CALL_##does, .first = (one), .second = (other));                  \
        CALL_THEN(then, GIVES_##count);                                                            \
        return code;                                                                               \
    }

/* Each has its number of arguments, its kind with that kind's two values, what follows a success,
 * and the older function that stands in for it. */
/* NOLINTBEGIN(performance-no-int-to-ptr) */
/* clang-format off */
WRAP(aclrtSynchronizeStream,            1, WAIT_STREAM, a, 0, , NULL)
WRAP(aclrtSynchronizeStreamWithTimeout, 2, WAIT_STREAM, a, 0, , "aclrtSynchronizeStream")
WRAP(aclrtSynchronizeEvent,             1, WAIT_EVENT,  a, 0, , NULL)
WRAP(aclrtSynchronizeEventWithTimeout,  2, WAIT_EVENT,  a, 0, , "aclrtSynchronizeEvent")
WRAP(aclrtSynchronizeDevice,            0, WAIT_DEVICE, 0, 0, , NULL)
WRAP(aclrtSynchronizeDeviceWithTimeout, 1, WAIT_DEVICE, 0, 0, , "aclrtSynchronizeDevice")
WRAP(aclrtStreamQuery,      2, ASK_STREAM, a, 0, DONE_IF(0), NULL)
WRAP(aclrtQueryEvent,       2, ASK_EVENT,  a, 0, DONE_IF(0), NULL)
WRAP(aclrtQueryEventStatus, 2, ASK_EVENT,  a, 0, DONE_IF(1), NULL)
WRAP(aclrtRecordEvent,      2, RECORD,     a, b, , NULL)
WRAP(aclrtStreamWaitEvent,  2, FOLLOW,     b, a, , NULL)
WRAP(aclrtRecordEventWithFlag,        3, RECORD, a, b, , "aclrtRecordEvent")
WRAP(aclrtStreamWaitEventWithTimeout, 3, FOLLOW, b, a, , "aclrtStreamWaitEvent")
WRAP(aclrtCreateStream,     1, PLAIN,      0, 0, , NULL)
WRAP(aclrtCreateEvent,      1, PLAIN,      0, 0, , NULL)
WRAP(aclrtMemcpy,           5, COPY,       d, e, , NULL)
WRAP(aclrtMemcpy2d,         7, COPY,   e * f, g, , NULL)
WRAP(aclrtMemcpyAsync,      6, PLAIN,      0, 0, , NULL)
WRAP(aclrtMemset,           4, PLAIN,      0, 0, , NULL)
WRAP(aclrtMallocHost,       2, PLAIN,      0, 0, , NULL)
WRAP(aclrtMalloc,           3, ALLOCATE,   b, 0, ADDRESS_AT(a), NULL)
WRAP(aclrtMallocAlign32,    3, ALLOCATE,   b, 0, ADDRESS_AT(a), "aclrtMalloc")
WRAP(aclrtMallocWithCfg,    4, ALLOCATE,   b, 0, ADDRESS_AT(a), "aclrtMalloc")
WRAP(aclrtMallocCached,     3, ALLOCATE,   b, 0, ADDRESS_AT(a), NULL)
WRAP(aclrtMallocPhysical,   4, ALLOCATE,   b, 0, ADDRESS_AT(a), NULL)
WRAP(acldvppMalloc,         2, ALLOCATE,   b, 0, ADDRESS_AT(a), NULL)
WRAP(hi_mpi_dvpp_malloc,    3, ALLOCATE,   c, 0, ADDRESS_AT(b), NULL)
WRAP(aclrtFree,             1, FREE,       a, 0, , NULL)
WRAP(aclrtFreeWithDevSync,  1, FREE,       a, 0, , NULL)
WRAP(aclrtFreePhysical,     1, FREE,       a, 0, , NULL)
WRAP(acldvppFree,           1, FREE,       a, 0, , NULL)
WRAP(hi_mpi_dvpp_free,      1, FREE,       a, 0, , NULL)
WRAP(aclmdlSetDynamicBatchSize,  4, PLAIN, 0, 0, SHAPE("batch ", (int64_t)d), NULL)
WRAP(aclmdlSetDynamicHWSize,     5, PLAIN, 0, 0, SHAPE("", (int64_t)d, (int64_t)e), NULL)
WRAP(aclmdlSetInputDynamicDims,  4, PLAIN, 0, 0, set_dims(b, (const struct dims *)d), NULL)
WRAP(aclmdlSetDatasetTensorDesc, 3, PLAIN, 0, 0, set_description(a, b, c), NULL)
/* clang-format on */
/* NOLINTEND(performance-no-int-to-ptr) */

/* First, since another thread may be given this address at once. */
HOOK aclmdlDestroyDataset(word dataset)
{
    FORWARD(aclmdlDestroyDataset, dataset);
    module->set_shape(dataset, WHOLE, "", NULL, 0);
    CALL(dataset);
    return code;
}
