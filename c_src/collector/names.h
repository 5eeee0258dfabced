/* The two dictionaries: texts by id, and type names. They last for the process, because callers
 * keep ids from one capture to the next, and each capture gets all of them. */
#ifndef GE_PROF_NAMES_H
#define GE_PROF_NAMES_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The id that CANN's full collector gives the text, which this enters in the dictionary. */
uint64_t names_id(const char *text, size_t length);

bool names_has(uint64_t id);
void names_add(uint64_t id, const char *text, size_t length);

void names_add_type(uint16_t level, uint32_t type, const char *name, size_t length);
/* NULL if it has none. The text lasts for the process. */
const char *names_of_type(uint16_t level, uint32_t type);

/* Has every name sent again: to a new capture, or after the disk refused some. */
void names_resend(void);
/* Puts unsent names in the ring, without waiting. Returns whether it was too full for some. */
bool names_flush(void);

extern pthread_mutex_t names_lock;

#endif
