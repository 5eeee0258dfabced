/* The counts for each model and each route. Callers hold the monitor's lock. */
#ifndef GE_PROF_MONITOR_SERIES_H
#define GE_PROF_MONITOR_SERIES_H

#include "recorder/monitor/live.h"

/* A model with a path is one series however its file changes. */
struct series_key {
    uint8_t kind;
    const char *name, *path; /* the second may be NULL */
    uint32_t digest;
};

/* Finds or adds one. Past MAX_SERIES it gives the one called "(other)". NO_SERIES if there is no
 * room. */
uint16_t series_find(const struct series_key *key);
/* For a new live state. */
void series_forget(void);

static inline struct series *series_at(unsigned number)
{
    return number != NO_SERIES && number < own->series_count ? own_cell(own->series[number]) : NULL;
}

static inline const char *series_name(const struct series *series)
{
    return (const char *)(series + 1);
}

static inline unsigned series_bucket(uint64_t ns)
{
    enum { OCTAVE_BITS = 5 };
    if (ns < HISTOGRAM_PER_OCTAVE)
        return (unsigned)ns;
    unsigned shift = 63 - OCTAVE_BITS - (unsigned)__builtin_clzll(ns);
    unsigned bucket = shift * HISTOGRAM_PER_OCTAVE + (unsigned)(ns >> shift);
    return bucket < BUCKETS ? bucket : BUCKETS - 1;
}

static inline uint64_t series_bucket_start(unsigned bucket)
{
    unsigned octave = bucket / HISTOGRAM_PER_OCTAVE, step = bucket % HISTOGRAM_PER_OCTAVE;
    return octave ? (uint64_t)(HISTOGRAM_PER_OCTAVE + step) << (octave - 1) : step;
}

/* Whether this is the first time that a model meets those shapes. */
bool series_is_new_shape(const struct series *series, const char *shapes);

/* Its median; or 0 until a few have succeeded. */
static inline uint64_t series_usual_ns(const struct series *series)
{
    enum { LEAST = 3 };
    return series && series->all.count - series->all.failed >= LEAST
               ? series_bucket_start(series->usual_bucket)
               : 0;
}

static inline uint64_t series_overdue_ns(const struct series *series)
{
    uint64_t usual_ns = series_usual_ns(series);
    return usual_ns ? usual_ns * 3 / 2 + OVERDUE_MARGIN_NS : OVERDUE_IF_UNKNOWN_NS;
}

void series_find_median(struct series *series);

static inline void series_count_in(struct counts *counts, uint32_t count, bool failed,
                                   uint64_t total_ns, uint64_t each_ns)
{
    counts->count += count;
    if (failed) {
        counts->failed += count;
        return;
    }
    counts->total_ns += total_ns;
    if (each_ns > counts->max_ns)
        counts->max_ns = each_ns;
}

/* `count` pieces of work that shared that time equally. */
static inline void series_count(struct series *series, uint32_t count, bool failed,
                                uint64_t total_ns)
{
    enum { MEDIAN_EVERY = 64 };
    uint64_t each_ns = count == 1 ? total_ns : total_ns / count;
    series_count_in(&series->all, count, failed, total_ns, each_ns);
    series_count_in(&series->minute, count, failed, total_ns, each_ns);
    unsigned bucket = series_bucket(each_ns);
    cell *octave = &series->octaves[bucket / HISTOGRAM_PER_OCTAVE];
    if (failed || (!*octave && !(*octave = live_add(sizeof(struct octave)))))
        return;
    ((struct octave *)own_cell(*octave))->counts[bucket % HISTOGRAM_PER_OCTAVE] += count;
    uint64_t timed = series->all.count - series->all.failed;
    if (timed < MEDIAN_EVERY || timed % MEDIAN_EVERY < count)
        series_find_median(series);
}

/* Starts its next minute; or with `from_nothing`, all its counts anew. */
void series_restart(struct series *series, bool from_nothing);

#endif
