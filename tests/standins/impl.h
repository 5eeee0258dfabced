/* What passes between the stand-in libprofapi.so and the libprofimpl.so behind it. */
#ifndef STANDIN_IMPL_H
#define STANDIN_IMPL_H

#include "msprof_abi.h"
#include "release.h"

#define EXPORT __attribute__((visibility("default")))
#define NO_DEVICE (-1)

typedef struct front_calls {
    /* Sends a command to `only`, or for NULL to every callback. */
    void (*send)(MsprofControlFn *only, uint32_t type, uint64_t bits, int device);
    void (*drop_callbacks)(void);
} front_calls;

typedef struct impl_calls {
    MsprofInitFn *init;
    MsprofFinalizeFn *finalize;
    int32_t (*open_device)(uint32_t device);
    /* `kind` is the ledger's name for the record: "additional", "compact", "api" or "event". */
    int32_t (*report)(const char *kind, uint32_t aging, const void *record, uint32_t length);
    MsprofGetHashIdFn *hash;
    MsprofRegTypeInfoFn *name_type;
    MsprofSysCycleTimeFn *clock;
    MsprofGetPathFn *path;                         /* full only */
    void (*registered)(MsprofControlFn *callback); /* full only */
} impl_calls;

typedef const impl_calls *impl_attach_fn(const front_calls *front);
EXPORT impl_attach_fn standin_attach;

#endif
