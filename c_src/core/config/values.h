/* One value of the "profiler" object, put in the collectors' spelling. */
#ifndef GE_PROF_CONFIG_VALUES_H
#define GE_PROF_CONFIG_VALUES_H

#include "core/base/json.h"
#include "core/config/keys.h"

#define CONFIG_MAX_VALUE 4096

/* A member of an object, with its key as the user spelt it. */
struct config_member {
    const char *name;
    struct json_token value;
    struct findings *findings;
};

/* Returns the clean text, to be freed; or NULL for a value that is wrong or says nothing. */
char *config_value_read(const struct config_key *key, const struct config_member *member);

/* Adds an error that says what is `wanted` instead, and returns NULL. */
char *config_value_refuse(const struct config_member *member, const char *wanted);

/* A size with or without its unit, in whole megabytes; or 0. */
int64_t config_megabytes(const char *text);

/* False for null, and after an error. */
bool config_value_flag(const struct config_member *member);

/* A string value as it stands, or NULL with an error among the findings. */
char *config_value_text(const struct config_member *member);

/* Makes a folder's path absolute, from `base` if that is not NULL, with ~ for the home folder. NULL
 * after an error. */
char *config_value_folder(const char *base, const char *path, const char *at,
                          struct findings *findings);

#endif
