/* Marker domains: names that can be switched on and off. They last for the process. */
#ifndef GE_PROF_DOMAINS_H
#define GE_PROF_DOMAINS_H

#include "ge_prof.h"

#include <pthread.h>
#include <stdatomic.h>

struct ge_prof_domain {
    atomic_bool enabled;
    bool listed, set_by_hand;    /* under the domains' lock */
    _Atomic uint32_t id_capture; /* the capture whose dictionary has `id` */
    _Atomic uint64_t id;
    const char *name;
};

extern ge_prof_domain default_domain __attribute__((visibility("hidden")));

static inline ge_prof_domain *domain_or_default(const ge_prof_domain *domain)
{
    return domain ? (ge_prof_domain *)domain : &default_domain;
}

/* Enables the domains in `names`, which ends with NULL, and no others; or all, if it is NULL.
 * Those that were set by hand stay as they are. */
void domains_choose(char *const *names);

extern pthread_mutex_t domains_lock;

#endif
