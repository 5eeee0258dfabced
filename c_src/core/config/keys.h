/* The config's keys, and what each takes. They are generated from the schema. */
#ifndef GE_PROF_CONFIG_KEYS_H
#define GE_PROF_CONFIG_KEYS_H

#include "core/config/findings.h"

#include <stdint.h>

enum value_type {
    VALUE_SWITCH,    /* one of `words`, or any spelling of on and off; anything else is an error */
    VALUE_CHOICE,    /* one of `words`; others go through, since the lists differ by chip */
    VALUE_LIST,      /* some of `words`, with commas between */
    VALUE_INTEGER,   /* from `least` to `most` */
    VALUE_MEGABYTES, /* the same, as text that ends in MB */
    VALUE_TEXT,
};

struct config_key {
    const char *name[DIALECT_COUNT]; /* NULL where that collector refuses the key */
    const char *words[DIALECT_COUNT];
    const char *old_name;
    enum value_type type;
    uint32_t least, most;
    bool refuses_blank; /* on the full collector; nano refuses every blank choice */
};

#include "core/config/keys.inc"

#define NAME_KEY(name, ...) KEY_##name,
enum { EACH_CONFIG_KEY(NAME_KEY) CONFIG_KEY_COUNT };

extern const struct config_key CONFIG_KEYS[];

/* The key of "profiler" with this name, in any letter case, for either collector or as it once
 * was; or NULL. */
const struct config_key *config_key_find(const char *name);

#endif
