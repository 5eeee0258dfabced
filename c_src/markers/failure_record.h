/* Our own record of a failed execution. Any collector that takes markers stores it in a stream of
 * its own, which the vendor's analyser does not open. */
#ifndef GE_PROF_FAILURE_RECORD_H
#define GE_PROF_FAILURE_RECORD_H

#include <stdint.h>

#define FAILURE_TYPE 0x00F00001 /* at the model level, where CANN's types end below 0x20000 */
#define FAILURE_ERROR_SIZE 216

/* The payload of a MsprofAdditionalInfo, whose time stamp is the execution's start. */
typedef struct FailureInfo {
    uint64_t endTime;
    uint32_t modelId;
    /* 1: our own span has FAILURE_TYPE in its `reserve`. 0: the runtime's, if any, lies within. */
    uint32_t hasSpan;
    char error[FAILURE_ERROR_SIZE];
} FailureInfo;

#endif
