/* The live states of this user's other processes that write to the same folder.
 *
 * A worker's request is not counted if one of them has its id in flight as it begins. If that
 * one has the same route, and the worker mostly serves that route by itself, it is taken for a
 * retry, and counted. */
#ifndef GE_PROF_MONITOR_PEERS_H
#define GE_PROF_MONITOR_PEERS_H

#include <stdbool.h>

/* Whether one of them has a request with that id in flight. Callers take turns, as under the GIL.
 */
bool peers_have_request(const char *route, const char *id);

#endif
