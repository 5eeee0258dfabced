/* The `watch` option: follows the config's switch, and orders from `ge-prof capture`.
 *
 * It polls, since inotify sees neither a Kubernetes symlink swap nor a change made over NFS. Only
 * the keeper calls it, or the holder of the session's lock while there is no keeper. */
#ifndef GE_PROF_WATCH_H
#define GE_PROF_WATCH_H

#include <stdbool.h>
#include <stdint.h>

void watch_begin(uint64_t read_at_ns);
/* Gives an order that is under way its last answer. */
void watch_end(void);
void watch_forked(void);
bool watch_has_order(void);

/* Looks at the files with no lock held. To act it calls `take_session`, which takes the session's
 * lock, or returns false if the keeper is to stop. */
void watch_look(bool (*take_session)(void));

/* How soon it should look again, if that is within `longest_ns`. */
uint64_t watch_time_to_next(uint64_t longest_ns);

#endif
