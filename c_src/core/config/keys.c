#include "core/config/keys.h"

#include "core/base/arrays.h"

#include <strings.h>

#define DEFINE_KEY(name, ...) {__VA_ARGS__},
const struct config_key CONFIG_KEYS[] = {EACH_CONFIG_KEY(DEFINE_KEY)};

const struct config_key *config_key_find(const char *name)
{
    for (const struct config_key *key = CONFIG_KEYS; key < CONFIG_KEYS + CONFIG_KEY_COUNT; key++) {
        const char *known[] = {key->name[DIALECT_FULL], key->name[DIALECT_NANO], key->old_name};
        for (size_t i = 0; i < COUNT(known); i++)
            if (known[i] && strcasecmp(name, known[i]) == 0)
                return key;
    }
    return NULL;
}
