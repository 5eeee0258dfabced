/* libprofimpl.so. All that matters of it here is whether it is loaded. */
#include "machine.h"

EXPORT const int machine_back_release = RELEASE;
