/* The warnings that init gives: what in a config misleads, or would be refused by acl.init.
 * What only `ge-prof check` says is in ge_prof/cli/_checks/config.py. */
#ifndef GE_PROF_ADVICE_ADVICE_H
#define GE_PROF_ADVICE_ADVICE_H

#include "core/config/config.h"
#include "core/config/values.h"

/* `profiler` is an object, or JSON_END. */
void advice_on_config(const char *text, const struct json_document *document,
                      struct json_token profiler, struct findings *findings);
void advice_on_option(struct json_token key, const struct config_member *member);

/* Adds an error if `text` is a near miss of a collector's name, and returns whether it is. */
bool advice_on_collector(const struct config_member *member, const char *text);

/* Logs the warnings. acl.init's view matters only for a file. */
void advice_log(const struct config *config, enum dialect dialect);

#endif
