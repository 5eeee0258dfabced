/* The tool callbacks, through which the runtime's records and names come into our capture. A call
 * that arrives after they are removed finds the ring closed, and does nothing. An int32_t is
 * MSPROF_OK, or a failure with its cause noted. Callers hold the life-cycle lock. */
#ifndef GE_PROF_INTAKE_H
#define GE_PROF_INTAKE_H

#include "collector/folder.h"

/* Settles what the runtime's stamps count in, and describes that clock in `host`. */
int32_t intake_learn_clock(struct folder_part *host);

/* `on_device` is told of the devices that are open, and of each that opens or closes. */
int32_t intake_connect(void (*on_device)(uint32_t device, bool open));

/* Removes each callback that was set, whatever becomes of the others. */
int32_t intake_disconnect(void);

#endif
