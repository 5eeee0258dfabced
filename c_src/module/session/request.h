/* A request for a timed capture, from `ge-prof capture`: one small file in the journal's folder. */
#ifndef GE_PROF_REQUEST_H
#define GE_PROF_REQUEST_H

#include "module/config/words.h"

#include <stdint.h>

/* ge_prof/cli/_orders/order.py writes it. */
#define REQUEST_NAME "ge_prof_request.json"

struct request {
    struct word id;
    uint64_t length_ns; /* what is left of it; 0 once its deadline has passed */
};

/* Returns false if there is none, or the file is anything else. */
bool request_read(const char *path, struct request *request);

#endif
