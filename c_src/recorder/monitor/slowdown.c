#include "recorder/monitor/slowdown.h"

#include "core/base/clocks.h"

#include <stdio.h>
#include <string.h>

#define LEAST_SPELL_NS (4 * NS_PER_S)
#define LEAST_EXCESS_NS NS_PER_MS
#define LEAST_CHANCE 0.05
enum { LEAST_BEFORE = 20, LEAST_IN_SPELL = 6, DEVIATIONS = 6 };

/* A spell is a run of looks, over which most work was late, and a quarter in each. Until it ends,
 * the line between late and not stays where it was. */
static struct watched {
    uint64_t count, late;                   /* in all, at the last look */
    uint64_t before, late_before, began_ns; /* the same, before the spell */
    uint16_t usual_bucket, late_bucket;
} watched[SERIES_ROOM];

static uint64_t count_from(const struct series *series, unsigned bucket)
{
    uint64_t count = 0;
    for (unsigned i = bucket / HISTOGRAM_PER_OCTAVE; i < HISTOGRAM_OCTAVES; i++) {
        const struct octave *octave = series->octaves[i] ? own_cell(series->octaves[i]) : NULL;
        for (unsigned step = 0; octave && step < HISTOGRAM_PER_OCTAVE; step++)
            count += i * HISTOGRAM_PER_OCTAVE + step >= bucket ? octave->counts[step] : 0;
    }
    return count;
}

static void start_anew(struct watched *one, const struct series *series, uint64_t count)
{
    uint64_t usual_ns = series_bucket_start(series->usual_bucket);
    uint64_t excess_ns = usual_ns / 2 > LEAST_EXCESS_NS ? usual_ns / 2 : LEAST_EXCESS_NS;
    unsigned late_bucket = series_bucket(usual_ns + excess_ns);
    uint64_t late = count_from(series, late_bucket);
    *one = (struct watched){
        count, late, count, late, clock_raw_ns(), series->usual_bucket, (uint16_t)late_bucket};
}

/* Work that was always of mixed lengths needs a longer spell. */
static bool is_beyond_chance(const struct watched *one)
{
    double chance = (double)one->late_before / (double)one->before;
    chance = chance > LEAST_CHANCE ? chance : LEAST_CHANCE;
    double count = (double)(one->count - one->before);
    double excess = (double)(one->late - one->late_before) - count * chance;
    return count >= LEAST_IN_SPELL && excess > 0 &&
           excess * excess >= DEVIATIONS * DEVIATIONS * count * chance * (1 - chance);
}

static bool has_slowed(struct watched *one, const struct series *series)
{
    uint64_t count = series->all.count - series->all.failed;
    if (count == one->count)
        return false;
    uint64_t late = count_from(series, one->late_bucket);
    if (one->before < LEAST_BEFORE || count < one->count ||
        2 * (late - one->late_before) <= count - one->before ||
        4 * (late - one->late) < count - one->count) {
        start_anew(one, series, count);
        return false;
    }
    if (one->count == one->before) /* it may have been idle since the last look that found work */
        one->began_ns = clock_raw_ns() - NS_PER_S;
    one->count = count;
    one->late = late;
    return clock_raw_ns() - one->began_ns >= LEAST_SPELL_NS && is_beyond_chance(one);
}

/* Returns whether there is such a series. */
static bool look_at(unsigned number, struct slowdown *found)
{
    HOLD_QUICK(&monitor_lock);
    const struct series *series = own ? series_at(number) : NULL;
    struct watched *one = &watched[number];
    if (!series || series->kind > SERIES_OF_ROUTE || !has_slowed(one, series))
        return series;
    if (!found->count || found->is_route) { /* a model says more than its route does */
        *found = (struct slowdown){series->kind == SERIES_OF_ROUTE,
                                   "",
                                   series_bucket_start(one->usual_bucket),
                                   series_bucket_start(one->late_bucket),
                                   one->count - one->before,
                                   one->late - one->late_before};
        (void)snprintf(found->name, sizeof found->name, "%s", series_name(series));
    }
    start_anew(one, series, one->count);
    return true;
}

bool slowdown_look(struct slowdown *found)
{
    *found = (struct slowdown){0};
    for (unsigned number = 0; number < SERIES_ROOM && look_at(number, found); number++)
        continue;
    return found->count;
}

void slowdown_forget(void)
{
    for (struct watched *one = watched; one < watched + SERIES_ROOM; one++)
        if (one->count) /* or its page need not be touched */
            memset(one, 0, sizeof *one);
}
