/* The names of kernels that have faulted, from the runtime's callback for modules. The one slot of
 * aclrtSetExceptionInfoCallback stays the program's. */
#ifndef GE_PROF_ACL_FAULTS_H
#define GE_PROF_ACL_FAULTS_H

#include <stdint.h>

enum { FAULT_NAME_SIZE = 160 };

/* Once a device is open. It registers once, and only on CANN 8.5 or later, whose layout is known.
 */
void faults_listen(void);

/* The kernel behind a code that this thread has just been given; or "" unless that is sure. */
void faults_take(int32_t code, char name[FAULT_NAME_SIZE]);

#endif
