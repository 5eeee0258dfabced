/* The counts for each model and each route. */
#ifndef GE_PROF_SERIES_H
#define GE_PROF_SERIES_H

#include "recorder/monitor/histogram.h"

enum { MAX_SERIES = 1024, SERIES_ROOM = MAX_SERIES + 2, NO_SERIES = UINT16_MAX, KEPT_EACH = 3 };

/* A model with a path is one series however its file changes. */
struct series_key {
    bool is_route;
    const char *name, *path; /* the second may be NULL */
    uint32_t digest;
};

/* `count` includes the failures, and the rest do not. */
struct counts {
    uint64_t count, failed, total_ns, max_ns;
};

struct series {
    struct series_key key; /* owns its strings */
    struct counts all, minute;
    struct histogram histogram;
    struct kept *slowest[KEPT_EACH], *failures[KEPT_EACH]; /* of this minute */
    uint64_t to_beat_ns;                                   /* to be among those slowest */
};

/* All zero is empty. */
struct series_table {
    struct series *items[SERIES_ROOM];
    uint16_t count, slots[4 * MAX_SERIES];
};

/* Finds or adds one. Past MAX_SERIES it gives the one called "(other)". NO_SERIES if memory runs
 * out. */
uint16_t series_find(struct series_table *table, const struct series_key *key);

/* Adds `,"series":…,"name":…`, by which spans name it too. */
void series_write_name(const struct series_table *table, uint16_t number, struct buffer *out);
/* Adds a JSON object: all its counts, or the minute's. */
void series_write(const struct series_table *table, uint16_t number, bool of_minute,
                  struct buffer *out);

void series_free(struct series_table *table);

#endif
