#include "module/base/status.h"

#include "module/base/log.h"
#include "posix/threads.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FOLLOWED = 16, MAX_TROUBLE = 2048 };

pthread_mutex_t status_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *texts[STATUS_TEXT_COUNT];
    const struct collector_extension *followed[MAX_FOLLOWED];
    atomic_bool warned, warned_of_disk;
    _Atomic uint64_t dropped;
} status;

void status_set(enum status_text which, const char *text)
{
    HOLD(&status_lock);
    free(status.texts[which]);
    status.texts[which] = text ? strdup(text) : NULL;
    if (which == STATUS_TROUBLE) {
        status.warned = false;
        status.warned_of_disk = false;
    }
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

void status_warn(const char *trouble)
{
    status_warn_of(trouble, false);
}

void status_warn_of(const char *trouble, bool of_disk)
{
    if (!of_disk || !atomic_exchange(&status.warned_of_disk, true))
        log_warning("%s", trouble);
    HOLD(&status_lock);
    char *before = status.texts[STATUS_TROUBLE];
    if (before && strlen(before) > MAX_TROUBLE)
        return;
    status.texts[STATUS_TROUBLE] = join(before, trouble);
    free(before);
}

void status_warn_once(const char *format, ...)
{
    KEEP_ERRNO;
    if (atomic_exchange(&status.warned, true))
        return;
    char text[LOG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    status_warn(text);
}

void status_count_dropped(uint64_t records)
{
    status.dropped += records;
}

uint64_t status_own_dropped(void)
{
    return status.dropped;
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
    status.dropped = 0;
}
