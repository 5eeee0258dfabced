#include "api/deferred.h"

#include "core/base/locks.h"

#include <stdlib.h>
#include <string.h>

static struct {
    char *_Atomic config_path;
    bool was_ever_set;
} deferred;

static FAST_THREAD_LOCAL int holds;

void deferred_set(const char *config_path)
{
    free(atomic_exchange(&deferred.config_path, config_path ? strdup(config_path) : NULL));
    deferred.was_ever_set = true;
}

bool deferred_was_ever_set(void)
{
    return deferred.was_ever_set;
}

const char *deferred_config(void)
{
    return deferred.config_path;
}

bool deferred_is_set(void)
{
    return deferred.config_path != NULL;
}

bool deferred_is_due(void)
{
    return deferred_is_set() && !holds;
}

void deferred_hold(int change)
{
    holds += change;
}
