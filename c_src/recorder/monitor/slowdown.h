/* Finds a route or a model that stays well above its usual time. For the keeper; it takes the
 * monitor's lock.
 *
 * Once a second it looks at each series that has succeeded 20 times. Work is late if it took
 * 1.5 times the median, and 1 ms more. A series has slowed when over half has been late for
 * four seconds, with a quarter at each look, in six cases or more; and that is six standard
 * deviations more than the share that was late before. */
#ifndef GE_PROF_MONITOR_SLOWDOWN_H
#define GE_PROF_MONITOR_SLOWDOWN_H

#include "recorder/monitor/monitor.h"

struct slowdown {
    bool is_route;
    char name[MAX_ROUTE + 1];
    uint64_t usual_ns, late_ns; /* the second is what `late` of its last `count` took longer than */
    uint64_t count, late;
};

/* Call it about once a second. Returns whether it has found one. */
bool slowdown_look(struct slowdown *found);
void slowdown_forget(void);

#endif
