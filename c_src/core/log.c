#include "core/log.h"

#include "core/base/locks.h"
#include "core/log_queue.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { QUEUE_SIZE = 64 };

pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    ge_prof_log_fn *handler;
    void *context;
    struct {
        ge_prof_log_level level;
        char *text;
    } queue[QUEUE_SIZE];
    unsigned first;
    bool is_fetched; /* by Python, and not delivered */
    void (*_Atomic nudge)(void);
    atomic_bool warned; /* since the last nudge */
    pthread_key_t error_key;
    bool has_error_key;
} logger;

int ge_prof_private_log_waiting;

__attribute__((constructor)) static void make_error_key(void)
{
    logger.has_error_key = pthread_key_create(&logger.error_key, free) == 0;
}

__attribute__((format(printf, 2, 0))) static void compose(char *text, const char *format,
                                                          va_list arguments)
{
    (void)vsnprintf(text, LOG_MESSAGE_SIZE, format, arguments);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) /* U+0080 to U+009F */
            at[0] = at[1] = '?';
        if (*at < ' ' || *at == 0x7F)
            *at = '?';
    }
}

static void set_waiting(int count)
{
    __atomic_store_n(&ge_prof_private_log_waiting, count, __ATOMIC_RELAXED);
}

/* Half the queue is kept for warnings. */
static void enqueue(ge_prof_log_level level, const char *text)
{
    int room = level >= GE_PROF_LOG_WARNING ? QUEUE_SIZE : QUEUE_SIZE / 2;
    HOLD(&log_lock);
    char *copy = ge_prof_private_log_waiting < room ? strdup(text) : NULL;
    if (!copy)
        return;
    unsigned last = (logger.first + (unsigned)ge_prof_private_log_waiting) % QUEUE_SIZE;
    logger.queue[last].level = level;
    logger.queue[last].text = copy;
    set_waiting(ge_prof_private_log_waiting + 1);
    logger.warned |= level >= GE_PROF_LOG_WARNING;
}

static void deliver(void)
{
    lock_take(&log_lock);
    ge_prof_log_fn *handler = logger.handler;
    void *context = logger.context;
    bool is_fetched = logger.is_fetched;
    lock_release(&log_lock);
    int level;
    for (char *text; !is_fetched && (text = ge_prof_private_log_take(&level)); free(text))
        if (handler)
            handler((ge_prof_log_level)level, text, context);
        else if (level >= GE_PROF_LOG_WARNING)
            (void)fprintf(stderr, "ge_prof: %s\n", text);
}

void log_deliver(void)
{
    if (__atomic_load_n(&ge_prof_private_log_waiting, __ATOMIC_RELAXED))
        locks_after(deliver);
}

void log_nudge(void)
{
    log_deliver();
    void (*nudge)(void) = logger.nudge;
    if (atomic_exchange(&logger.warned, false) && nudge &&
        __atomic_load_n(&ge_prof_private_log_waiting, __ATOMIC_RELAXED))
        nudge();
}

void log_message(ge_prof_log_level level, const char *format, ...)
{
    KEEP_ERRNO;
    char text[LOG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    compose(text, format, arguments);
    va_end(arguments);
    enqueue(level, text);
    log_deliver();
}

ge_prof_result log_error(ge_prof_result result, const char *format, ...)
{
    char text[LOG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    compose(text, format, arguments);
    va_end(arguments);
    if (!logger.has_error_key)
        return result;
    char *before = pthread_getspecific(logger.error_key), *copy = strdup(text);
    free(pthread_setspecific(logger.error_key, copy) == 0 ? before : copy);
    return result; /* NOLINT(clang-analyzer-unix.Malloc): the key owns the copy */
}

const char *ge_prof_error_message(void)
{
    const char *text = logger.has_error_key ? pthread_getspecific(logger.error_key) : NULL;
    return text ? text : "";
}

void ge_prof_log_set_handler(ge_prof_log_fn *handler, void *context)
{
    HOLD(&log_lock);
    logger.handler = handler;
    logger.context = context;
    logger.is_fetched = false;
}

void ge_prof_private_log_queue(void (*nudge)(void))
{
    HOLD(&log_lock);
    logger.is_fetched = true;
    logger.nudge = nudge;
}

char *ge_prof_private_log_take(int *level)
{
    HOLD(&log_lock);
    if (!ge_prof_private_log_waiting)
        return NULL;
    unsigned taken = logger.first;
    logger.first = (taken + 1) % QUEUE_SIZE;
    set_waiting(ge_prof_private_log_waiting - 1);
    *level = (int)logger.queue[taken].level;
    return logger.queue[taken].text;
}

void log_forget(void)
{
    int level;
    for (char *text; (text = ge_prof_private_log_take(&level));)
        free(text);
}
