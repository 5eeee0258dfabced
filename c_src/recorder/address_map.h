/* A hash table whose keys are addresses, or other numbers but 0. It has no lock. All zero is empty.
 */
#ifndef GE_PROF_RECORDER_ADDRESS_MAP_H
#define GE_PROF_RECORDER_ADDRESS_MAP_H

#include <stdint.h>

struct address_entry {
    uint64_t key, first, second;
};

struct address_map {
    struct address_entry *entries;
    unsigned room, count;
};

/* An entry lasts until the map next changes. The second finds one too, or else adds one that is all
 * zero; it gives NULL if the map has `most` already. */
struct address_entry *address_map_find(const struct address_map *map, uint64_t key);
struct address_entry *address_map_add(struct address_map *map, uint64_t key, unsigned most);

/* A later entry may move into its place. */
void address_map_remove(struct address_map *map, struct address_entry *entry);
void address_map_clear(struct address_map *map);

#endif
