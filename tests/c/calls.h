/* Short forms of the calls that most tests make. */
#ifndef TESTS_CALLS_H
#define TESTS_CALLS_H

#include "ge_prof.h"

#define CONFIG_ON "{\"profiler\": {\"switch\": \"on\", \"output\": \"prof\"}}"
#define CAPTURES "prof/PROF_*"

/* Inits with CONFIG_ON and opens device 0. */
void begin_recording(void);

/* A successful load of a model in a missing file, then its unload. */
void load_and_unload(uint32_t model_id);

bool is_recording(void);
uint64_t count_dropped(void);

/* Ends and reopens the capture ten times among eight threads that load models and look at the
 * status. Each capture is ended only once loads have begun and ended within it. */
void restart_among_busy_threads(void);

#endif
