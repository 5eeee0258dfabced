/* A config's bytes, as NUL-terminated UTF-8 with no byte-order mark. The functions return text to
 * be freed, or NULL with an error among the findings. */
#ifndef GE_PROF_CONFIG_TEXT_H
#define GE_PROF_CONFIG_TEXT_H

#include "core/config/findings.h"

#define CONFIG_MAX_MEGABYTES 10

char *config_text_read(const char *path, struct findings *findings);
char *config_text_decode(const char *bytes, size_t size, struct findings *findings);

#endif
