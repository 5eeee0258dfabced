/* Loads one of the vendor's libraries, for good, and resolves its functions. */
#ifndef GE_PROF_SYMBOLS_H
#define GE_PROF_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

#define SYMBOLS_TOO_OLD "direct needs CANN 9.0 or later: upgrade, or set \"collector\" to \"cann\""

struct symbols {
    const char *file, *remedy;
    bool resolved;
};

struct symbol {
    const char *name;
    void *pointer; /* to the function pointer */
    bool required;
};

/* `wanted` ends with a NULL name. Returns MSPROF_OK, or a failure with its cause noted, after which
 * it can be tried again. Needs the life-cycle lock. */
int32_t symbols_resolve(struct symbols *library, const struct symbol *wanted);

#endif
