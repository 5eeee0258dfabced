/* The work that overlapped a request, or an execution that has none. The reader works out the
 * cause. This never runs on the program's threads, and takes the monitor's lock for a little at a
 * time. */
#ifndef GE_PROF_MONITOR_PARTS_H
#define GE_PROF_MONITOR_PARTS_H

#include "recorder/monitor/layout.h"

/* A copy of a state's recent work, which is renewed when it does not reach far enough. Start it
 * with only `live` set, and free `items`. */
struct recent {
    const struct live *live;
    struct work *items;
    size_t count, open_count; /* those that are in flight come first */
    uint64_t since_ns, until_ns;
};

struct parts {
    struct part items[MAX_PARTS];
    unsigned count;
};

void recent_cover(struct recent *recent, uint64_t since_ns, uint64_t ended_ns);

/* Up to the subject's end, or if it has none, to `now_ns`. */
void parts_gather(struct parts *parts, struct recent *recent, const struct work *subject,
                  uint64_t now_ns);

/* WORK_IS_OWN, WORK_IS_OTHERS, or 0 for work that is shared. */
static inline uint8_t parts_whose(const struct work *work, const struct work *subject)
{
    return !work->request ? 0 : work->request == subject->request ? WORK_IS_OWN : WORK_IS_OTHERS;
}

#endif
