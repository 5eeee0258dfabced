#include "recorder/address_map.h"

#include "core/base/locks.h"

#include <stdlib.h>

enum { FIRST_ROOM = 64 };

static unsigned home_of(const struct address_map *map, uint64_t key)
{
    return (unsigned)(key * 0x9E3779B97F4A7C15u >> 40) & (map->room - 1);
}

static struct address_entry *place_of(const struct address_map *map, uint64_t key)
{
    unsigned at = home_of(map, key);
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & (map->room - 1);
    return &map->entries[at];
}

struct address_entry *address_map_find(const struct address_map *map, uint64_t key)
{
    struct address_entry *entry = map->count ? place_of(map, key) : NULL;
    return entry && entry->key ? entry : NULL;
}

static bool grow(struct address_map *map)
{
    KEEP_ERRNO;
    struct address_map larger = {.room = map->room ? 2 * map->room : FIRST_ROOM,
                                 .count = map->count};
    if (!(larger.entries = calloc(larger.room, sizeof *larger.entries)))
        return false;
    for (unsigned at = 0; at < map->room; at++)
        if (map->entries[at].key)
            *place_of(&larger, map->entries[at].key) = map->entries[at];
    free(map->entries);
    *map = larger;
    return true;
}

struct address_entry *address_map_add(struct address_map *map, uint64_t key, unsigned most)
{
    struct address_entry *entry = address_map_find(map, key);
    if (entry || !key || map->count >= most || (2 * map->count >= map->room && !grow(map)))
        return entry;
    map->count++;
    *(entry = place_of(map, key)) = (struct address_entry){.key = key};
    return entry;
}

void address_map_remove(struct address_map *map, struct address_entry *entry)
{
    unsigned mask = map->room - 1, hole = (unsigned)(entry - map->entries);
    for (unsigned at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask)
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    map->entries[hole].key = 0;
    map->count--;
}

void address_map_clear(struct address_map *map)
{
    free(map->entries);
    *map = (struct address_map){0};
}
