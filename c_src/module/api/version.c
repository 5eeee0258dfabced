#include "ge_prof.h"

const char *ge_prof_version(void)
{
    return GE_PROF_VERSION;
}
