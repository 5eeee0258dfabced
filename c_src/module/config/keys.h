/* The keys of the "profiler" object, and what each takes. */
#ifndef GE_PROF_CONFIG_KEYS_H
#define GE_PROF_CONFIG_KEYS_H

#include "module/config/findings.h"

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

enum {
    KEY_SWITCH,
    KEY_OUTPUT,
    KEY_TASK_TIME,
    KEY_AIC_METRICS,
    KEY_INSTR,
    KEY_INSTR_FREQ,
    CONFIG_KEY_COUNT = 28
};

extern const struct config_key CONFIG_KEYS[];

#endif
