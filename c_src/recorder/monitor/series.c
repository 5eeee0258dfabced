#include "recorder/monitor/series.h"

#include "core/base/arrays.h"
#include "core/base/locks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define OTHER "(other)"

static uint32_t hash_of(const char *text, uint32_t hash)
{
    for (; text && *text; text++)
        hash = (hash ^ (uint8_t)*text) * 16777619u;
    return hash;
}

static bool are_equal(const struct series_key *one, const struct series_key *other)
{
    if (one->is_route != other->is_route || strcmp(one->name, other->name) != 0)
        return false;
    if (one->path && other->path)
        return strcmp(one->path, other->path) == 0;
    return one->path == other->path && one->digest == other->digest;
}

static uint16_t *slot_of(struct series_table *table, const struct series_key *key)
{
    for (uint32_t at = hash_of(key->path, hash_of(key->name, key->is_route));; at++) {
        uint16_t *slot = &table->slots[at % COUNT(table->slots)];
        if (!*slot || are_equal(&table->items[*slot - 1]->key, key))
            return slot;
    }
}

static struct series *make(const struct series_key *key)
{
    KEEP_ERRNO;
    size_t name_size = strlen(key->name) + 1, path_size = key->path ? strlen(key->path) + 1 : 0;
    struct series *series = calloc(1, sizeof *series + name_size + path_size);
    if (!series)
        return NULL;
    char *texts = (char *)(series + 1);
    series->key = *key;
    series->key.name = memcpy(texts, key->name, name_size);
    series->key.path = key->path ? memcpy(texts + name_size, key->path, path_size) : NULL;
    return series;
}

uint16_t series_find(struct series_table *table, const struct series_key *key)
{
    const struct series_key other = {.is_route = key->is_route, .name = OTHER};
    uint16_t *slot = slot_of(table, key);
    if (!*slot && table->count >= MAX_SERIES)
        slot = slot_of(table, key = &other);
    if (!*slot && (table->items[table->count] = make(key)))
        *slot = ++table->count;
    return (uint16_t)(*slot - 1);
}

void series_write_name(const struct series_table *table, uint16_t number, struct buffer *out)
{
    buffer_format(out, ",\"series\":%u", number);
    buffer_add_member(out, "name", table->items[number]->key.name);
}

void series_write(const struct series_table *table, uint16_t number, bool of_minute,
                  struct buffer *out)
{
    const struct series *series = table->items[number];
    const struct counts *counts = of_minute ? &series->minute : &series->all;
    buffer_format(out, "{\"kind\":\"%s\"", series->key.is_route ? "request" : "execution");
    series_write_name(table, number, out);
    if (!of_minute && series->key.path)
        buffer_add_member(out, "path", series->key.path);
    if (!of_minute && series->key.digest)
        buffer_format(out, ",\"digest\":%u", series->key.digest);
    buffer_format(out,
                  ",\"count\":%" PRIu64 ",\"failed\":%" PRIu64 ",\"total_ns\":%" PRIu64
                  ",\"max_ns\":%" PRIu64 ",\"buckets\":\"",
                  counts->count, counts->failed, counts->total_ns, counts->max_ns);
    histogram_write(&series->histogram, of_minute, out);
    buffer_add_text(out, "\"}");
}

void series_free(struct series_table *table)
{
    for (unsigned i = 0; i < table->count; i++) {
        histogram_clear(&table->items[i]->histogram);
        free(table->items[i]);
    }
    free(table);
}
