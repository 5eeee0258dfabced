/* What the status says beyond the collector's commands: reasons, the folder, and our own drops. */
#ifndef GE_PROF_STATUS_H
#define GE_PROF_STATUS_H

#include "core/base/buffer.h"
#include "core/extension.h"

#include <pthread.h>

enum status_text {
    STATUS_WHY_IDLE, /* the reason while nothing is recorded */
    STATUS_CAVEAT,   /* the reason while something is */
    STATUS_TROUBLE,  /* comes before either */
    STATUS_OUTPUT,
    STATUS_JOURNAL,
    STATUS_TEXT_COUNT,
};

/* Keeps a copy of `text`, which may be NULL. */
void status_set(enum status_text which, const char *text);
/* A copy to be freed, or NULL. */
char *status_copy(enum status_text which);
char *status_copy_reason(bool recording);

/* Logs trouble and adds it to the reason: once for each text, until the trouble is cleared. */
PRINTF_LIKE(1) void status_warn(const char *format, ...);
collector_listener status_warn_of;

/* Drops that no collector of ours has counted. The journal carries this number. */
void status_count_dropped(uint64_t records);
uint64_t status_own_dropped(void);

void status_count_failed_load(void);
uint64_t status_failed_loads(void);

/* Adds a collector's drops to the total, and has its trouble shown. */
void status_follow(const struct collector_extension *extension);
uint64_t status_all_dropped(void);

extern pthread_mutex_t status_lock;
/* In a forked child. */
void status_forget(void);

#endif
