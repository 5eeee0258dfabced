/* A hooked call's code, and CANN's text for it, which the hooks read and the program still gets. */
#ifndef GE_PROF_PRELOAD_ERRORS_H
#define GE_PROF_PRELOAD_ERRORS_H

#include "preload/forward.h"

/* Tells the module. Returns the text, if that was read. */
const char *errors_tell(struct ge_prof_private_call *call, acl_error code);

/* After FORWARD and DESCRIBE, this calls the function, and declares `code` and `text`. `then` is a
 * statement for after a success. */
#define CALL_THEN(then, ...)                                                                       \
    module->enter(&call);                                                                          \
    acl_error code = real(__VA_ARGS__);                                                            \
    __attribute__((unused)) const char *text = code ? errors_tell(&call, code) : NULL;             \
    if (!code) {                                                                                   \
        then;                                                                                      \
    }                                                                                              \
    module->leave(&call, code)

#define DESCRIBE(...) struct ge_prof_private_call call = {.name = __func__, __VA_ARGS__}

/* For a call of which only the code matters. */
#define CALL(...)                                                                                  \
    DESCRIBE();                                                                                    \
    CALL_THEN(, __VA_ARGS__)

#endif
