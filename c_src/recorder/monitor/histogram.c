#include "recorder/monitor/histogram.h"

#include "core/base/locks.h"

#include <inttypes.h>
#include <stdlib.h>

bool histogram_grow(struct octave **octave)
{
    KEEP_ERRNO;
    return (*octave = calloc(1, sizeof **octave));
}

void histogram_write(const struct histogram *histogram, bool since_mark, struct buffer *out)
{
    unsigned written = 0;
    for (unsigned bucket = 0; bucket < BUCKETS; bucket++) {
        const struct octave *octave = histogram->octaves[bucket / PER_OCTAVE];
        uint64_t count = octave ? octave->counts[bucket % PER_OCTAVE] : 0;
        if (count && since_mark)
            count = (uint32_t)count - octave->at_mark[bucket % PER_OCTAVE];
        if (!count)
            continue;
        if (bucket > written)
            buffer_format(out, "-%u ", bucket - written);
        written = bucket + 1;
        buffer_format(out, "%" PRIu64 "%s", count, written < BUCKETS ? " " : "");
    }
    if (written < BUCKETS)
        buffer_format(out, "-%u", BUCKETS - written);
}

void histogram_add_text(struct histogram *histogram, const char *text)
{
    char *end;
    for (uint64_t bucket = 0; bucket < BUCKETS; text = end) {
        long long number = strtoll(text, &end, 10);
        if (end == text)
            return;
        if (number > 0)
            histogram_add(histogram, (unsigned)bucket, (uint64_t)number);
        bucket += number < 0 ? 0 - (uint64_t)number : 1;
    }
}

void histogram_mark(struct histogram *histogram)
{
    for (struct octave **octave = histogram->octaves; octave < histogram->octaves + OCTAVES;
         octave++)
        for (unsigned i = 0; *octave && i < PER_OCTAVE; i++)
            (*octave)->at_mark[i] = (uint32_t)(*octave)->counts[i];
}

void histogram_clear(struct histogram *histogram)
{
    for (unsigned i = 0; i < OCTAVES; i++)
        free(histogram->octaves[i]);
    *histogram = (struct histogram){0};
}
