#include "direct/framing.h"

#include "collector/faults.h"
#include "collector/ring.h"

#include <string.h>

enum { SIZE_AT = 2, HEADER_SIZE = 8, USUAL_SIZE = 40 };

size_t framing_size_of(const char *record)
{
    uint16_t size;
    memcpy(&size, record + SIZE_AT, sizeof size);
    return size >= HEADER_SIZE && size <= FRAMING_MAX_RECORD ? size : USUAL_SIZE;
}

/* The size of the record at `data`, which may be more than is `left`. */
static size_t size_of_next(const struct framing *framing, const char *data, size_t left)
{
    if (framing->record_size)
        return framing->record_size;
    return left < HEADER_SIZE ? HEADER_SIZE : framing_size_of(data);
}

void framing_add(struct framing *framing, char *data, size_t size)
{
    char *at = memcpy(data - framing->held, framing->partial, framing->held), *end = data + size;
    for (;;) {
        RingEntry entry = {.stream = framing->stream};
        for (;; entry.records++) {
            size_t left = (size_t)(end - at) - entry.size;
            size_t next = size_of_next(framing, at + entry.size, left);
            if (next > left ||
                entry.size + next > RING_MAX_ENTRY / 4) /* so that blocks fill well */
                break;
            entry.size += (uint16_t)next;
        }
        if (!entry.records)
            break;
        ring_append(entry, at);
        at += entry.size;
    }
    framing->held = (size_t)(end - at);
    memcpy(framing->partial, at, framing->held);
}

void framing_finish(struct framing *framing)
{
    if (!framing->held)
        return;
    framing->held = 0;
    ring_count_refused(1);
    faults_report(NOT_OF_DISK, "a device's last record was cut short, and was dropped");
}
