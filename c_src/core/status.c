#include "core/status.h"

#include "core/base/locks.h"
#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FOLLOWED = 16, MAX_TROUBLE = 8192 };

pthread_mutex_t status_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *texts[STATUS_TEXT_COUNT];
    const struct collector_extension *followed[MAX_FOLLOWED];
    int disk_error; /* the last that was logged */
    _Atomic uint64_t dropped, failed_loads;
} status;

void status_set(enum status_text which, const char *text)
{
    HOLD(&status_lock);
    free(status.texts[which]);
    status.texts[which] = text ? strdup(text) : NULL;
    if (which == STATUS_TROUBLE)
        status.disk_error = 0;
}

char *status_copy(enum status_text which)
{
    HOLD(&status_lock);
    return status.texts[which] ? strdup(status.texts[which]) : NULL;
}

static char *join(const char *first, const char *second)
{
    struct buffer text = {0};
    if (!first && !second)
        return NULL;
    buffer_format(&text, "%s%s%s", first ? first : "", first && second ? ". Also: " : "",
                  second ? second : "");
    return buffer_take(&text);
}

char *status_copy_reason(bool recording)
{
    HOLD(&status_lock);
    const char *idle = status.texts[STATUS_WHY_IDLE];
    return join(status.texts[STATUS_TROUBLE], recording ? status.texts[STATUS_CAVEAT]
                                              : idle    ? idle
                                                        : "ge_prof is not initialised");
}

/* A disk's fault shows in several ways, and a failing disk is often slow too. */
static bool is_news(int disk_error)
{
    return !disk_error || !status.disk_error ||
           (disk_error != status.disk_error && disk_error != DISK_IS_SLOW);
}

void status_warn_of(const char *trouble, int disk_error)
{
    KEEP_ERRNO;
    HOLD(&status_lock);
    char *before = status.texts[STATUS_TROUBLE];
    if (before && (strlen(before) > MAX_TROUBLE || strstr(before, trouble)))
        return;
    if (is_news(disk_error))
        log_warning("%s", trouble);
    status.disk_error = disk_error ? disk_error : status.disk_error;
    status.texts[STATUS_TROUBLE] = join(before, trouble);
    free(before);
}

void status_warn(const char *format, ...)
{
    KEEP_ERRNO;
    char text[LOG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    status_warn_of(text, 0);
}

void status_count_dropped(uint64_t records)
{
    status.dropped += records;
}

uint64_t status_own_dropped(void)
{
    return status.dropped;
}

void status_count_failed_load(void)
{
    status.failed_loads++;
}

uint64_t status_failed_loads(void)
{
    return status.failed_loads;
}

void status_follow(const struct collector_extension *extension)
{
    extension->listen(status_warn_of);
    HOLD(&status_lock);
    int place = 0;
    while (place < MAX_FOLLOWED - 1 && status.followed[place] &&
           status.followed[place] != extension)
        place++;
    status.followed[place] = extension;
}

uint64_t status_all_dropped(void)
{
    HOLD(&status_lock);
    uint64_t total = status.dropped;
    for (int i = 0; i < MAX_FOLLOWED && status.followed[i]; i++)
        total += status.followed[i]->dropped();
    return total;
}

void status_forget(void)
{
    for (int which = STATUS_CAVEAT; which < STATUS_TEXT_COUNT; which++)
        status_set(which, NULL);
    status.dropped = status.failed_loads = 0;
    for (int i = 0; i < MAX_FOLLOWED && status.followed[i]; i++)
        status.followed[i]->forked();
}
