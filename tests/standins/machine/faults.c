/* Makes the machine's calls fail. */
#include "machine.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char failing[64];
static int failing_with, countdown;
static const char *_Atomic failed;

void machine_fail(const char *function, int error)
{
    pthread_mutex_lock(&lock);
    (void)snprintf(failing, sizeof failing, "%s", function);
    failing_with = error;
    pthread_mutex_unlock(&lock);
}

void machine_fail_nth(int n)
{
    pthread_mutex_lock(&lock);
    countdown = n;
    failed = NULL;
    pthread_mutex_unlock(&lock);
}

const char *machine_failed(void)
{
    return failed;
}

int machine_fault(const char *function)
{
    pthread_mutex_lock(&lock);
    int error = strcmp(function, failing) == 0 ? failing_with : 0;
    if (!strstr(function, "prof_channel_") && countdown && --countdown == 0) {
        failed = function;
        error = -1;
    }
    pthread_mutex_unlock(&lock);
    return error;
}
