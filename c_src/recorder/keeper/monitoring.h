/* The "monitor" option: when it counts, and when its files are written. */
#ifndef GE_PROF_MONITORING_H
#define GE_PROF_MONITORING_H

#include <stdbool.h>
#include <stdint.h>

struct config;

/* At init, or at a forked child's first call. It touches no disk. */
void monitoring_begin(const struct config *config);
/* At deinit, or at an exit with none; or after an init that failed, which leaves nothing. */
void monitoring_end(void);

/* Writes what dead processes have left in /dev/shm. */
void monitoring_rescue(void);

/* For the keeper. The first gathers the parts of work that is queued, and says if there was any. */
bool monitoring_gather(void);
void monitoring_tend(void);
void monitoring_flush(void);

/* After a sleep that ended `late_ns` late. Returns how long the keeper may sleep now. */
uint64_t monitoring_sample(uint64_t late_ns);

void monitoring_forked(void);

#endif
