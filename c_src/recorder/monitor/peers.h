/* The live states of this user's other processes that write to the same folder. */
#ifndef GE_PROF_MONITOR_PEERS_H
#define GE_PROF_MONITOR_PEERS_H

#include <stdbool.h>

/* Whether one of them has a request with that id in flight. Callers take turns, as under the GIL.
 */
bool peers_have_request(const char *route, const char *id);

#endif
