/* Writes a mark or a range as mstx's records. */
#ifndef GE_PROF_MARKER_RECORDS_H
#define GE_PROF_MARKER_RECORDS_H

#include "core/library.h"

#define MARKER_MAX_TEXT ((size_t)1 << 20)

struct marker {
    uint32_t kind; /* MSPROF_MARKER_MARK or MSPROF_MARKER_RANGE */
    uint32_t thread;
    uint64_t id, start, end;
    const ge_prof_domain *domain;
    const char *text;
    size_t size;
};

/* Whether text of this size is sure to fit one record, even if every byte needs repair. */
static inline bool marker_is_short(size_t size)
{
    return size < MSPROF_MARKER_TEXT_SIZE / 3;
}

/* An id that no other marker of this process has. */
uint64_t marker_new_id(void);
/* For a marker with a half on a device. msprof's C++ path adds 4,000,000,001 to such an id in 32
 * bits, and loses the marker's name if that overflows. */
uint64_t marker_new_stream_id(void);

/* The length of as much of `text` as is kept, which ends between characters. */
size_t marker_text_limit(const char *text, size_t size);

/* Call it inside the gate. Returns whether the collector took every piece. */
bool marker_send(const struct library *library, const struct marker *marker);

#endif
