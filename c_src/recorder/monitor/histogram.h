/* Durations, counted in 32 buckets for each power of two. Only the powers in use take memory. */
#ifndef GE_PROF_HISTOGRAM_H
#define GE_PROF_HISTOGRAM_H

#include "core/base/buffer.h"

#include <stdint.h>

enum { OCTAVE_BITS = 5, PER_OCTAVE = 1 << OCTAVE_BITS, OCTAVES = 40 };
enum { BUCKETS = OCTAVES * PER_OCTAVE };

/* All zero is empty. */
struct histogram {
    struct octave {
        uint64_t counts[PER_OCTAVE];
        uint32_t at_mark[PER_OCTAVE];
    } * octaves[OCTAVES];
};

static inline unsigned histogram_bucket(uint64_t ns)
{
    if (ns < PER_OCTAVE)
        return (unsigned)ns;
    unsigned shift = 63 - OCTAVE_BITS - (unsigned)__builtin_clzll(ns);
    unsigned bucket = shift * PER_OCTAVE + (unsigned)(ns >> shift);
    return bucket < BUCKETS ? bucket : BUCKETS - 1;
}

bool histogram_grow(struct octave **octave);

static inline void histogram_add(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    struct octave **octave = &histogram->octaves[bucket / PER_OCTAVE];
    if (*octave || histogram_grow(octave))
        (*octave)->counts[bucket % PER_OCTAVE] += count;
}

/* The text is every bucket's count, with spaces between, where -n stands for n empty buckets. */
void histogram_write(const struct histogram *histogram, bool since_mark, struct buffer *out);
void histogram_add_text(struct histogram *histogram, const char *text);

void histogram_mark(struct histogram *histogram);
void histogram_clear(struct histogram *histogram);

#endif
