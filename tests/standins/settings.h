/* The "profiler" object, read as strictly as CANN reads it. */
#ifndef STANDIN_SETTINGS_H
#define STANDIN_SETTINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct settings {
    bool on;
    bool has_bare_value; /* one that is not a string */
    char task_level[8];  /* of task_time or task_trace */
    char output[PATH_MAX];
} settings;

/* `keys` has a space before and after each. False for any other key, a bad switch or task level,
 * a \u escape, or anything but one flat object. */
bool settings_read(settings *result, const char *text, size_t length, const char *keys);

/* A START's switch, from the one for the default level and the bits that "off" clears. */
uint64_t settings_switch(const settings *from, uint64_t usual, uint64_t cleared_by_off);

#endif
