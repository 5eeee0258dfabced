/* A request, or an execution that has none, with the work that overlapped it. The reader works out
 * the cause. Callers hold the monitor's lock. */
#ifndef GE_PROF_KEPT_H
#define GE_PROF_KEPT_H

#include "recorder/monitor/activity.h"
#include "recorder/monitor/series.h"

struct kept {
    struct work work;
    uint64_t number;
    char error[64];
    bool has_parts;
    unsigned count;
    /* One piece of work, or `count` like ones that were at work for `busy_ns` between its ends. */
    struct part {
        struct work work;
        uint64_t busy_ns;
        uint32_t count;
    } parts[];
};

/* As it stands at `now_ns`. NULL if memory runs out. */
struct kept *kept_new(const struct flight *flight, uint64_t now_ns, const char *error,
                      bool with_parts);
void kept_free(struct kept *kept);

/* The id that a request was given, or one of ours. */
void kept_name_request(const struct work *request, uint64_t number, char id[WORK_TEXT_SIZE]);

/* Adds a JSON object. `to_wall_ns` turns raw times into the wall clock's. */
void kept_write(const struct kept *kept, const struct series_table *table, uint64_t now_ns,
                uint64_t to_wall_ns, struct buffer *out);

#endif
