/* The "ge_prof" object: our own options, which acl.init ignores. */
#ifndef GE_PROF_CONFIG_OPTIONS_H
#define GE_PROF_CONFIG_OPTIONS_H

#include "module/config/findings.h"
#include "text/json.h"

#include <stdint.h>

struct options {
    char *collector; /* a keyword or an absolute path; NULL stands for "auto" */
    char *journal;   /* absolute, or NULL */
    bool attach, watch, monitor;
    uint64_t folder_limit, monitor_limit; /* in bytes, or 0 */
    char **domains;                       /* ended by NULL; NULL for all */
};

/* Changes those that `section` has, if it is an object. Relative paths start at `base`. */
void options_read(struct options *options, struct json_token section, const char *base,
                  struct findings *findings);
void options_clear(struct options *options);

#endif
