/* libascendcl.so: only the translation of a program's device ids to the driver's. */
#include "impl.h"

#include <stdlib.h>
#include <string.h>

#define ACL_INVALID_DEVICE 107001

EXPORT int32_t aclrtGetLogicDevIdByUserDevId(int32_t user, int32_t *logic)
{
    const char *visible = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!visible) {
        *logic = user;
        return 0;
    }
    for (; user > 0; user--) {
        visible = strchr(visible, ',');
        if (!visible)
            return ACL_INVALID_DEVICE;
        visible++;
    }
    *logic = (int32_t)strtol(visible, NULL, 10);
    return 0;
}
