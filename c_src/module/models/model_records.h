/* Tells the collector about loaded models, once for each capture. */
#ifndef GE_PROF_MODEL_RECORDS_H
#define GE_PROF_MODEL_RECORDS_H

#include <stdbool.h>
#include <stdint.h>

/* A copy of what is to be sent, so that the table is not locked while it is. */
struct model_record {
    uint32_t model_id, thread;
    char *name;
    uint64_t begin_raw_ns, end_raw_ns;
    uint32_t capture;
    bool wants_span, wants_record;
};

/* Returns false if the collector refused. */
bool model_records_send(uint32_t model_id);
void model_records_send_all(void);

#endif
