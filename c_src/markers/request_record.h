/* Our own record of a request's id. It is stored as that of failure_record.h is, so that the text
 * of the request's range stays its route. */
#ifndef GE_PROF_REQUEST_RECORD_H
#define GE_PROF_REQUEST_RECORD_H

#include <stdint.h>

#define REQUEST_TYPE 0x00F00002
#define REQUEST_ID_SIZE 68

/* The start of a MsprofAdditionalInfo's payload. Its time stamp is the request's start. */
typedef struct RequestInfo {
    uint64_t markId; /* of its range */
    char id[REQUEST_ID_SIZE];
} RequestInfo;

#endif
