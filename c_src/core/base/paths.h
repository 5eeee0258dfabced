/* Paths as text. */
#ifndef GE_PROF_PATHS_H
#define GE_PROF_PATHS_H

/* A new string: `path` made absolute against the working folder, without "." parts or repeated
 * slashes. NULL, with errno set, on failure. */
char *path_absolute(const char *path);

#endif
