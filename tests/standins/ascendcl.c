/* libacl_rt.so, or libascendcl.so before 8.5: only the translation of a program's device ids to the
 * driver's. */
#include "impl.h"

#include <stdlib.h>
#include <string.h>

#define ACL_INVALID_DEVICE 107001

#if HAS_ACL_RT
static char *visible;

/* The runtime reads this once, so a later change of the variable misleads whoever else reads it. */
__attribute__((constructor)) static void read_environment(void)
{
    const char *given = getenv("ASCEND_RT_VISIBLE_DEVICES");
    visible = given ? strdup(given) : NULL;
}

EXPORT int32_t aclrtGetLogicDevIdByUserDevId(int32_t user, int32_t *logic)
{
    if (!visible) {
        *logic = user;
        return 0;
    }
    const char *at = visible;
    for (; user > 0; user--) {
        at = strchr(at, ',');
        if (!at)
            return ACL_INVALID_DEVICE;
        at++;
    }
    *logic = (int32_t)strtol(at, NULL, 10);
    return 0;
}
#endif
