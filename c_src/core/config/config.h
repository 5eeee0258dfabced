/* The config: acl.json's "profiler" object, which is CANN's, and our "ge_prof" object beside it.
 *
 * These read as the clean file does:
 * - UTF-8 with or without a BOM; UTF-16 with a BOM; any line ends; a blank file, which is off.
 * - Comments of the three usual kinds, in any encoding; trailing commas; no-break and
 *   full-width spaces.
 * - Keys in any letter case or with stray spaces; task_time or task_trace; the old result_path,
 *   ai_core_metrics and device_id, which is ignored.
 * - Values in any letter case; true, yes, 1 and their opposites; numbers as text; sizes in GB;
 *   lists for comma lists; ~/ for the home folder. */
#ifndef GE_PROF_CONFIG_H
#define GE_PROF_CONFIG_H

#include "core/config/profiler.h"
#include "ge_prof.h"

#define CONFIG_COLLECTORS "auto, cann, embedded, direct"

struct config {
    char *source; /* its name in messages */
    char *path;   /* absolute; NULL unless it came from a file */
    char *base;   /* where its relative paths start; NULL for the working folder */
    struct findings findings;
    bool is_blank;
    struct profiler *profiler; /* NULL after some errors. A reload replaces it, and nothing else */
    char *collector;           /* a keyword or an absolute path; NULL stands for "auto" */
    bool attach;
    struct options *options; /* the rest of "ge_prof", which is the observers' to read */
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

/* Turns the first error among the findings into this thread's error. */
ge_prof_result config_verdict(const struct config *config);

void config_free(struct config *config);

/* The base for the config at `path`, or NULL for the working folder. `ge-prof run` says where it
 * was started, since the program may have moved before it inits. */
const char *config_base_of(const char *path);

#endif
