/* When to prune for "folder_limit". Only the keeper calls it, or the holder of the session's lock
 * while there is no keeper. */
#ifndef GE_PROF_LIMIT_H
#define GE_PROF_LIMIT_H

/* At init, so that a worker which keeps crashing as it starts is bounded too. */
void limit_begin(void);
void limit_tend(void);
/* At deinit. It leaves this process's journal and its last capture. */
void limit_end(void);

#endif
