/* The "profiler" object, which is CANN's: read as it was meant, and written out clean. */
#ifndef GE_PROF_CONFIG_PROFILER_H
#define GE_PROF_CONFIG_PROFILER_H

#include "core/base/json.h"
#include "core/config/findings.h"

struct profiler {
    bool is_given, on;
    char *output;              /* absolute */
    char *text[DIALECT_COUNT]; /* for MsprofInit, with the switch on */
    char *without_task_time;   /* the full one's, for builds that refuse that key; or NULL */
    char *doubtful;            /* the keys that went through unknown, quoted; or NULL */
};

/* `section` is an object, or JSON_END where the config has none. Relative paths start at `base`.
 * Returns NULL if memory runs out, or after an error among the findings. */
struct profiler *profiler_read(struct json_token section, const char *base,
                               struct findings *findings);
void profiler_free(struct profiler *profiler);

#endif
