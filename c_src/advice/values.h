/* What acl.init would make of a value that the core has understood. */
#ifndef GE_PROF_ADVICE_VALUES_H
#define GE_PROF_ADVICE_VALUES_H

#include "core/config/values.h"

/* `checks_range` is false where CANN would not look at the number. */
void advice_on_value(const struct config_key *key, const struct config_member *member,
                     bool checks_range);
void advice_on_path(const struct config_member *member);

#endif
