/* An order for a timed capture, from `ge-prof capture`: one small file in the journal's folder. */
#ifndef GE_PROF_ORDER_H
#define GE_PROF_ORDER_H

#include "core/config/words.h"

#include <stdint.h>

/* ge_prof/cli/_orders/order.py writes it. */
#define ORDER_NAME "ge_prof_request.json"

struct order {
    struct word id;
    uint64_t length_ns; /* what is left of it; 0 once its deadline has passed */
};

/* Returns false if there is none, or the file is anything else. */
bool order_read(const char *path, struct order *order);

#endif
