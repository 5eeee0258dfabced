/* The config: acl.json's "profiler" object, which is CANN's, and our "ge_prof" object beside it. */
#ifndef GE_PROF_CONFIG_H
#define GE_PROF_CONFIG_H

#include "ge_prof.h"
#include "module/config/findings.h"
#include "text/json.h"

#define CONFIG_OPTIONS "collector, journal, attach, watch, domains"

struct config {
    char *source; /* its name in messages */
    char *path;   /* absolute; NULL unless it came from a file */
    char *base;   /* where its relative paths start; NULL for the working folder */
    struct findings findings;

    bool is_blank, has_profiler, on;
    char *output;                  /* absolute */
    char *profiler[DIALECT_COUNT]; /* clean objects for MsprofInit, with the switch on */
    char *without_task_time;       /* the full one's, for builds that refuse that key; or NULL */
    char *doubtful;                /* the keys that went through unknown, quoted; or NULL */

    char *collector; /* a keyword or an absolute path; NULL stands for "auto" */
    char *journal;   /* absolute, or NULL */
    bool attach, watch;
    char **domains; /* ended by NULL; NULL for all */
};

struct config_source {
    const char *path;
    const char *bytes; /* if not NULL, these are read and not the file */
    size_t size;
    const char *base; /* or NULL */
};

/* Applies `options` too, if not NULL. What is wrong is among the findings. Returns NULL only if
 * memory runs out. */
struct config *config_read(struct config_source source, const char *options);

/* The same, with no options. Sets *text to the config as UTF-8, to be freed, or to NULL. */
struct config *config_read_keeping_text(struct config_source source, char **text);

/* Exchanges what the two have from their "profiler" objects. */
void config_swap_profiler(struct config *one, struct config *other);

/* Turns the first error among the findings into this thread's error. */
ge_prof_result config_verdict(const struct config *config);

void config_free(struct config *config);

/* The two sections. `section` is an object, or JSON_END where the config has none. */
void config_read_profiler(struct config *config, struct json_token section);
void config_read_options(struct config *config, struct json_token section);

/* Whether `name` is a key of the "profiler" object, or of ours. */
bool config_is_profiler_key(const char *name);
bool config_is_option(const char *name);

#endif
