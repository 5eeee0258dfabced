/* Each hooked call to ACL: its error, and what it waits for, copies or allocates. See acl_calls.h.
 */
#ifndef GE_PROF_API_CALLS_H
#define GE_PROF_API_CALLS_H

#include "acl_calls.h"

void calls_enter(struct ge_prof_private_call *call);
bool calls_wants_text(const struct ge_prof_private_call *call, int32_t code);
void calls_failed(struct ge_prof_private_call *call, int32_t code, const char *text);
void calls_leave(struct ge_prof_private_call *call, int32_t code);

/* After a reset or a finalize, which frees all that was on the devices that it closed. */
void calls_note_closed_devices(bool all);

#endif
