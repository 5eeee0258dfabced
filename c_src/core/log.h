/* Messages for the user. Control characters in them are replaced, since they quote users' text. */
#ifndef GE_PROF_LOG_H
#define GE_PROF_LOG_H

#include "core/base/buffer.h"
#include "ge_prof.h"

#include <pthread.h>

#define LOG_MESSAGE_SIZE 4096

PRINTF_LIKE(2) void log_message(ge_prof_log_level level, const char *format, ...);
#define log_info(...) log_message(GE_PROF_LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_message(GE_PROF_LOG_WARNING, __VA_ARGS__)

/* A message reaches the handler once its thread holds no lock. This passes on any that are left, as
 * from a collector's callback or a fork handler. */
void log_deliver(void);
/* The same, for the keeper, which also reminds Python to fetch a warning that has been waiting. */
void log_nudge(void);

/* Sets this thread's error message, and returns `result`. */
PRINTF_LIKE(2) ge_prof_result log_error(ge_prof_result result, const char *format, ...);

extern pthread_mutex_t log_lock;
/* In a forked child: the queued messages are its parent's to deliver. */
void log_forget(void);

#endif
