#include "recorder/acl/datasets.h"

#include "recorder/address_map.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DATASETS = 4096, MAX_INPUTS = 4 };

typedef char shape[TEXT_SIZE];

atomic_bool datasets_have_shapes;
static struct address_map datasets; /* each one's shapes, under the monitor's lock */

static shape *shapes_of(const struct address_entry *entry)
{
    return entry ? (void *)(uintptr_t)entry->first : NULL;
}

/* It is cut between numbers. */
static void append(char text[TEXT_SIZE], const char *before, const char *more)
{
    size_t size = strlen(text);
    if (size + strlen(before) + strlen(more) < TEXT_SIZE)
        stpcpy(stpcpy(text + size, before), more);
}

void datasets_set(uint64_t dataset, int64_t input, const char *word, const int64_t *dims,
                  size_t count)
{
    KEEP_ERRNO;
    char text[TEXT_SIZE] = "", number[24];
    for (size_t i = 0; i < count && strlen(text) + sizeof "x1234567" < TEXT_SIZE; i++) {
        (void)snprintf(number, sizeof number, "%" PRId64, dims[i]);
        append(text, i ? "x" : word, number);
    }
    HOLD_QUICK(&monitor_lock);
    struct address_entry *entry = count ? address_map_add(&datasets, dataset, MAX_DATASETS)
                                        : address_map_find(&datasets, dataset);
    if (entry && input == WHOLE_DATASET && !count) {
        free(shapes_of(entry));
        address_map_remove(&datasets, entry);
    } else if (entry && input < MAX_INPUTS &&
               (entry->first || (entry->first = (uintptr_t)calloc(MAX_INPUTS, sizeof(shape))))) {
        if (input == WHOLE_DATASET)
            memset(shapes_of(entry), 0, MAX_INPUTS * sizeof(shape));
        memcpy(shapes_of(entry)[input < 0 ? 0 : input], text, TEXT_SIZE);
    }
    datasets_have_shapes = datasets.count;
}

void datasets_describe(uint64_t dataset, char text[TEXT_SIZE])
{
    *text = '\0';
    HOLD_QUICK(&monitor_lock);
    const struct address_entry *entry = address_map_find(&datasets, dataset);
    for (int input = 0; shapes_of(entry) && input < MAX_INPUTS; input++)
        if (*shapes_of(entry)[input])
            append(text, *text ? "," : "", shapes_of(entry)[input]);
}
