#include "ledger.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    pthread_mutex_t lock; /* taken last, and held across no other call */
    ledger_event **events;
    size_t count, capacity;
} ledger = {.lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_int knobs[KNOB_COUNT];

static void lock(void)
{
    pthread_mutex_lock(&ledger.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&ledger.lock);
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

const ledger_event *ledger_note(const char *what, uint64_t first, uint64_t second, const void *data,
                                size_t size)
{
    ledger_event *event = calloc(1, sizeof *event + size + 1);
    if (!event)
        abort();
    snprintf(event->what, sizeof event->what, "%s", what);
    event->first = first;
    event->second = second;
    event->size = size;
    if (size)
        memcpy(event->data, data, size);

    lock();
    if (ledger.count == ledger.capacity) {
        ledger.capacity = 2 * ledger.capacity + 64;
        ledger.events = reallocarray(ledger.events, ledger.capacity, sizeof *ledger.events);
        if (!ledger.events)
            abort();
    }
    ledger.events[ledger.count++] = event;
    unlock();
    return event;
}

const ledger_event *ledger_get(size_t index)
{
    lock();
    const ledger_event *event = index < ledger.count ? ledger.events[index] : NULL;
    unlock();
    return event;
}

size_t ledger_count(const char *what)
{
    size_t count = 0;
    lock();
    for (size_t i = 0; i < ledger.count; i++)
        count += strcmp(ledger.events[i]->what, what) == 0;
    unlock();
    return count;
}

void ledger_violation(const char *text)
{
    ledger_note("violation", 0, 0, text, strlen(text));
    const char *path = getenv("STANDIN_VIOLATIONS");
    int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    dprintf(file < 0 ? STDERR_FILENO : file, "%s\n", text);
    if (file >= 0)
        close(file);
}

void ledger_set_knob(ledger_knob knob, int value)
{
    knobs[knob] = value;
}

int ledger_knob_value(ledger_knob knob)
{
    return knobs[knob];
}
