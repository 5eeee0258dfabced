/* Reports executions, and requests' ids, to the collector. Call these inside the gate. The times
 * are the collector's. */
#ifndef GE_PROF_MARKERS_EXECUTION_RECORDS_H
#define GE_PROF_MARKERS_EXECUTION_RECORDS_H

#include "core/library.h"

void execution_records_send(const struct library *library, uint32_t model_id, uint64_t begin,
                            uint64_t end, bool failed);
void execution_records_send_failure(const struct library *library, uint32_t model_id,
                                    uint64_t begin, uint64_t end, const char *error);
void execution_records_send_request_id(const struct library *library, uint64_t range,
                                       uint64_t begin, const char *id);

#endif
