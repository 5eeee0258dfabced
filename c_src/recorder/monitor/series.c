#include "recorder/monitor/series.h"

#include "core/base/arrays.h"
#include "core/base/clocks.h"

#include <string.h>

#define OTHER "(other)"

static uint16_t slots[4 * MAX_SERIES]; /* by their hashes: each one's number plus 1 */

enum { MAX_SHAPES = 8192 }; /* past it, none is marked as new */
static struct {
    unsigned count;
    uint32_t hashes[2 * MAX_SHAPES];
} seen;

static uint32_t hash_of(const char *text, uint32_t hash)
{
    for (; text && *text; text++)
        hash = (hash ^ (uint8_t)*text) * 16777619u;
    return hash;
}

static bool has_key(const struct series *series, const struct series_key *key)
{
    const char *name = series_name(series);
    if (series->kind != key->kind || strncmp(name, key->name, MAX_NAME) != 0)
        return false;
    if (series->path_size && key->path)
        return strncmp(name + series->name_size + 1, key->path, MAX_NAME) == 0;
    return !series->path_size && !key->path && series->digest == key->digest;
}

static uint16_t *slot_of(const struct series_key *key)
{
    for (uint32_t at =
             hash_of(key->path, hash_of(key->name, key->kind + (key->path ? 0 : key->digest)));
         ; at++) {
        uint16_t *slot = &slots[at % COUNT(slots)];
        if (!*slot || has_key(series_at(*slot - 1u), key))
            return slot;
    }
}

static bool add(const struct series_key *key)
{
    size_t name_size = strnlen(key->name, MAX_NAME),
           path_size = key->path ? strnlen(key->path, MAX_NAME) : 0;
    cell added = live_add(sizeof(struct series) + name_size + path_size + 2);
    if (!added)
        return false;
    struct series *series = own_cell(added);
    *series = (struct series){.first_ns = clock_wall_ns(),
                              .digest = key->digest,
                              .kind = key->kind,
                              .name_size = (uint16_t)name_size,
                              .path_size = (uint16_t)path_size};
    char *texts = memcpy(series + 1, key->name, name_size);
    memcpy(texts + name_size + 1, key->path ? key->path : "", path_size);
    live_in_order();
    own->series[own->series_count++] = added;
    return true;
}

uint16_t series_find(const struct series_key *key)
{
    const struct series_key other = {.kind = key->kind, .name = OTHER};
    uint16_t *slot = slot_of(key);
    if (!*slot && own->series_count >= MAX_SERIES)
        slot = slot_of(key = &other);
    if (!*slot && add(key))
        *slot = (uint16_t)own->series_count;
    return (uint16_t)(*slot - 1);
}

void series_forget(void)
{
    memset(slots, 0, sizeof slots);
    if (seen.count) /* or its pages need not be touched */
        memset(&seen, 0, sizeof seen);
}

bool series_is_new_shape(const struct series *series, const char *shapes)
{
    uint32_t salt = (uint32_t)((const char *)series - (const char *)own) << 8 | series->first_runs;
    uint32_t hash = hash_of(shapes, salt) | 1;
    for (uint32_t at = hash >> 8;; at++) {
        uint32_t *slot = &seen.hashes[at % COUNT(seen.hashes)];
        if (*slot == hash || (!*slot && seen.count == MAX_SHAPES))
            return false;
        if (!*slot) {
            *slot = hash;
            seen.count++;
            return true;
        }
    }
}

void series_find_median(struct series *series)
{
    uint64_t rank = (series->all.count - series->all.failed + 1) / 2, reached = 0;
    for (unsigned i = 0; i < HISTOGRAM_OCTAVES; i++) {
        const struct octave *octave = series->octaves[i] ? own_cell(series->octaves[i]) : NULL;
        for (unsigned step = 0; octave && step < HISTOGRAM_PER_OCTAVE; step++)
            if ((reached += octave->counts[step]) >= rank) {
                series->usual_bucket = (uint16_t)(i * HISTOGRAM_PER_OCTAVE + step);
                return;
            }
    }
}

void series_restart(struct series *series, bool from_nothing)
{
    series->minute = (struct counts){0};
    if (from_nothing) {
        series->all = series->minute;
        series->with_shared = 0;
    }
    for (unsigned i = 0; i < HISTOGRAM_OCTAVES; i++) {
        struct octave *octave = series->octaves[i] ? own_cell(series->octaves[i]) : NULL;
        for (unsigned step = 0; octave && step < HISTOGRAM_PER_OCTAVE; step++) {
            octave->counts[step] *= !from_nothing;
            octave->before_minute[step] = (uint32_t)octave->counts[step];
        }
    }
}
