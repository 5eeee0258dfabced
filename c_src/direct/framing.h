/* Cuts a channel's bytes, which arrive in pieces of any size, into whole records for the ring. */
#ifndef GE_PROF_FRAMING_H
#define GE_PROF_FRAMING_H

#include <stddef.h>
#include <stdint.h>

#define FRAMING_MAX_RECORD 1024

struct framing {
    uint16_t stream;
    unsigned record_size; /* 0 where each record's header gives it */
    size_t held;          /* the start of a record whose end has yet to come */
    char partial[FRAMING_MAX_RECORD];
};

/* Of a record whose header gives it. */
size_t framing_size_of(const char *record);

/* FRAMING_MAX_RECORD bytes before `data` must be free to overwrite. */
void framing_add(struct framing *framing, char *data, size_t size);

/* Counts a record that never ended as dropped. */
void framing_finish(struct framing *framing);

#endif
