/* What an OM file says about itself. */
#ifndef GE_PROF_OM_FACTS_H
#define GE_PROF_OM_FACTS_H

#include <stdint.h>

enum om_kind { OM_WHOLE, OM_CUT_SHORT, OM_LFS_POINTER, OM_ZIP, OM_ONNX, OM_OTHER, OM_UNREADABLE };

struct om_facts {
    enum om_kind kind;
    int64_t size; /* or -1 */
    uint32_t
        digest; /* of its size and a few samples; the same for copies, and never 0 if readable */
    char name[100]; /* these three are valid UTF-8, and may be empty */
    char soc[64];
    char note[160];
};

#endif
