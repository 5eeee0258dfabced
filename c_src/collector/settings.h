/* The "profiler" object, as MsprofInit is given it. Keys that mean nothing here are ignored. */
#ifndef GE_PROF_SETTINGS_H
#define GE_PROF_SETTINGS_H

#include "msprof_abi.h"

#include <limits.h>

struct settings {
    bool on, is_history;
    uint64_t switches;      /* MSPROF_SWITCH_* */
    uint64_t storage_limit; /* bytes */
    char output[PATH_MAX];  /* absolute */
};

/* Returns MSPROF_OK, or MSPROF_BAD_CONFIG with the cause noted. */
int32_t settings_read(struct settings *settings, uint32_t kind, const void *text, uint32_t length);

#endif
