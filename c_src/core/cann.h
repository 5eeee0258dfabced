/* Finding CANN's libraries, and the calls into them that both the module and `direct` make. */
#ifndef GE_PROF_CANN_LIBRARIES_H
#define GE_PROF_CANN_LIBRARIES_H

#include "core/base/buffer.h"
#include "msprof_abi.h"

#define CANN_FRONT "libprofapi.so"
/* The front loads this at its first init, which every aclInit makes, and never unloads it. */
#define CANN_BACK "libprofimpl.so"

/* Loads one of CANN's libraries: the one in the process, else from the loader's path, else from
 * $ASCEND_HOME_PATH/lib64. On failure, `why` says where it looked and what the loader said. */
void *cann_open(const char *file_name, struct buffer *why);

/* A function of ACL's runtime, if the program has loaded that; else NULL. */
void *cann_acl_symbol(const char *name);

/* MsprofInit and MsprofFinalize, with the program's SIGINT action left as it was. CANN's own hook
 * would deliver each SIGINT twice and then finalize. */
int32_t cann_init(MsprofInitFn *init, char *profiler);
int32_t cann_finalize(MsprofFinalizeFn *finalize);

/* Whether the full collector has a capture open, though no device may have started in it. Where it
 * has none, this costs a line in CANN's log, and takes buffers that only a finalize gives back. */
bool cann_has_capture(MsprofInitFn *init);

#endif
