/* What the program has put in each aclmdlConfigHandle, which ACL gives no way to read back. */
#ifndef GE_PROF_LOAD_CONFIGS_H
#define GE_PROF_LOAD_CONFIGS_H

#include "acl_calls.h"

/* It is empty for an unknown handle, and lasts until that handle is changed or destroyed. */
struct ge_prof_private_source load_configs_source(const void *handle);

#endif
