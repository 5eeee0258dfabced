/* The options in "ge_prof" that the core leaves to us. */
#ifndef GE_PROF_RECORDER_OPTIONS_H
#define GE_PROF_RECORDER_OPTIONS_H

#include "core/config/config.h"
#include "core/config/values.h"
#include "core/config/words.h"

struct options {
    char *journal; /* absolute, or NULL */
    bool watch, monitor, no_stacks, capture_when_slow, device_history;
    uint64_t folder_limit, monitor_limit; /* in bytes, or 0 */
    char **domains;                       /* ended by NULL; NULL for all */
};

/* Passes over a name that is none of those. */
void options_read(struct config *config, const struct word *name,
                  const struct config_member *member);
void options_clear(struct options *options);

const char *config_journal_folder(const struct config *config);

#endif
