/* What the full library does around a capture: its folder, its claim and the turnstile. These are
 * members of core/observers.h. */
#ifndef GE_PROF_API_CAPTURES_H
#define GE_PROF_API_CAPTURES_H

#include "core/observers.h"

ge_prof_result captures_before_opening(const struct config *config, const struct library *library);
void captures_opened(const struct config *config, const struct library *library, enum owner owner,
                     const char *folder);
void captures_after_opening(const struct config *config, ge_prof_result result);
void captures_device_announced(void);
void captures_before_closing(void);
void captures_after_closing(void);

#endif
