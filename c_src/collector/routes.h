/* Which stream each record goes to. */
#ifndef GE_PROF_ROUTES_H
#define GE_PROF_ROUTES_H

#include <stdbool.h>
#include <stdint.h>

uint16_t routes_for_span(bool aging, uint16_t level, uint32_t type);

/* For a compact or an additional record, which `record_size` tells apart. */
uint16_t routes_for_info(uint32_t record_size, bool aging, uint16_t level, uint32_t type);

#endif
