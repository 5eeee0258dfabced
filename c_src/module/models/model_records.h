/* Tells the collector about loaded models, once for each capture. */
#ifndef GE_PROF_MODEL_RECORDS_H
#define GE_PROF_MODEL_RECORDS_H

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the collector refused. */
bool model_records_send(uint32_t model_id);
void model_records_send_all(void);

/* Call these two inside the gate. The times are the collector's. */
struct library;
void model_records_send_execution(const struct library *library, uint32_t model_id, uint64_t begin,
                                  uint64_t end, bool failed);
void model_records_send_failure(const struct library *library, uint32_t model_id, uint64_t begin,
                                uint64_t end, const char *error);

#endif
