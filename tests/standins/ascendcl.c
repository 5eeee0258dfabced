/* libacl_rt.so, or libascendcl.so before 8.5: the translation of a program's device ids to the
 * driver's, and the device's free memory. */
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

/* A chip with DDR alone, of which $STANDIN_USED bytes are in use. */
EXPORT int32_t aclrtGetMemInfo(int kind, size_t *unused, size_t *total)
{
    const char *used = getenv("STANDIN_USED");
    *total = kind == 0 ? (size_t)1 << 34 : 0;
    *unused = *total && used ? *total - strtoull(used, NULL, 10) : *total;
    return 0;
}
