/* Finds the folder of a capture in CANN's collector, which before 9.1 does not tell. */
#ifndef GE_PROF_CANN_FOLDER_H
#define GE_PROF_CANN_FOLDER_H

#include <limits.h>
#include <time.h>

/* Gives the path of this process's newest PROF_* folder in `output`, or "". Those that have not
 * changed from `since` on are passed over. CANN makes the folder when the first device starts. */
void cann_folder_find(const char *output, time_t since, char path[PATH_MAX]);

#endif
