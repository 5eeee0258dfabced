#include "markers/domains.h"

#include "core/base/locks.h"
#include "core/base/utf8.h"
#include "core/log.h"
#include "private.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DOMAINS = 1024, MAX_NAME = 1023 };

ge_prof_domain default_domain = {.enabled = true, .name = "default"};
static ge_prof_domain overflow_domain = {.enabled = true, .name = "(other)"};

/* Recording reads a domain without this. */
pthread_mutex_t domains_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    ge_prof_domain *all[2 + MAX_DOMAINS];
    size_t count;
    bool filtered, warned;
} domains = {.all = {&default_domain, &overflow_domain}, .count = 2};

static ge_prof_domain *find_or_add(const char *text, size_t size)
{
    char name[MAX_NAME + 1];
    size_t length = utf8_copy_line(name, MAX_NAME, &text, &size);
    name[length] = '\0';
    if (!length)
        return &default_domain;
    for (size_t i = 0; i < domains.count; i++)
        if (strcmp(domains.all[i]->name, name) == 0)
            return domains.all[i];
    ge_prof_domain *domain =
        domains.count < 2 + MAX_DOMAINS ? calloc(1, sizeof *domain + length + 1) : NULL;
    if (!domain) {
        if (!domains.warned)
            log_warning("past %d marker domains, new ones are recorded as \"(other)\"; put what "
                        "varies in the text",
                        MAX_DOMAINS);
        domains.warned = true;
        return &overflow_domain;
    }
    domain->name = memcpy(domain + 1, name, length);
    domain->enabled = !domains.filtered;
    return domains.all[domains.count++] = domain;
}

ge_prof_domain *ge_prof_private_domain_get(const char *name, size_t size)
{
    KEEP_ERRNO;
    HOLD(&domains_lock);
    return find_or_add(name, size);
}

ge_prof_domain *ge_prof_domain_get(const char *name)
{
    return name ? ge_prof_private_domain_get(name, strlen(name)) : &default_domain;
}

void ge_prof_domain_set_enabled(ge_prof_domain *domain, bool enabled)
{
    HOLD(&domains_lock);
    domain = domain_or_default(domain);
    domain->set_by_hand = true;
    domain->enabled = enabled;
}

const char *ge_prof_private_domain_name(const ge_prof_domain *domain)
{
    return domain_or_default(domain)->name;
}

bool ge_prof_private_domain_is_enabled(const ge_prof_domain *domain)
{
    return domain_or_default(domain)->enabled;
}

void domains_choose(char *const *names)
{
    HOLD(&domains_lock);
    domains.filtered = names != NULL;
    for (; names && *names; names++)
        find_or_add(*names, strlen(*names))->listed = true;
    for (size_t i = 0; i < domains.count; i++) {
        ge_prof_domain *domain = domains.all[i];
        if (!domain->set_by_hand)
            domain->enabled = domain->listed || !domains.filtered;
        domain->listed = false;
    }
}
