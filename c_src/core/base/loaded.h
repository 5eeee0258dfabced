/* The shared libraries that are in the process. */
#ifndef GE_PROF_LOADED_H
#define GE_PROF_LOADED_H

#include <stdbool.h>

/* A new dlopen handle on the loaded library with this file name, from whatever folder and with
 * whatever version suffix; or NULL. Loads nothing. */
void *loaded_open(const char *file_name);

bool loaded_has(const char *file_name);

/* One of its functions, or NULL. */
void *loaded_symbol(const char *file_name, const char *symbol);

/* Whether that library is loaded, and neither holds this code nor takes `symbol` from it. */
bool loaded_has_another(const char *file_name, const char *symbol);

/* Keeps the library that holds this code loaded for good. */
void loaded_keep_own(void);

#endif
