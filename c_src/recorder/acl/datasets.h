/* The shapes that the program has set in each of ACL's datasets. These take the monitor's lock. */
#ifndef GE_PROF_ACL_DATASETS_H
#define GE_PROF_ACL_DATASETS_H

#include "recorder/monitor/live.h"

enum { WHOLE_DATASET = -1 };
extern atomic_bool datasets_have_shapes __attribute__((visibility("hidden")));

/* Of one input, or with WHOLE_DATASET, in place of all. With no `dims` it clears that. `word` goes
 * before them. */
void datasets_set(uint64_t dataset, int64_t input, const char *word, const int64_t *dims,
                  size_t count);

/* As "1x3x48,1x9"; or "". */
void datasets_describe(uint64_t dataset, char text[TEXT_SIZE]);

#endif
