#include "recorder/monitor/activity.h"

#include "core/base/arrays.h"
#include "core/base/clocks.h"

enum { RING_SIZE = 2048 };

/* There is a ring for each order of length, so that a flood of short work cannot push out the one
 * long piece that explains a request. */
static const uint64_t LEAST_NS[] = {16 * NS_PER_MS, NS_PER_MS, 0};

struct flights flights;

static struct ring {
    struct work items[RING_SIZE];
    uint64_t count;
} rings[COUNT(LEAST_NS)];

struct flight *activity_flights(unsigned *count)
{
    *count = flights.used;
    return flights.slots;
}

void activity_remember(const struct work *work)
{
    struct ring *ring = rings;
    while (work->end_ns - work->start_ns < LEAST_NS[ring - rings])
        ring++;
    ring->items[ring->count++ % RING_SIZE] = *work;
}

void activity_visit(uint64_t since_ns, void (*visit)(const struct work *, void *), void *context)
{
    for (unsigned slot = 0; slot < flights.used; slot++)
        if (flights.slots[slot].is_open)
            visit(&flights.slots[slot].work, context);
    for (const struct ring *ring = rings; ring < rings + COUNT(LEAST_NS); ring++)
        for (uint64_t back = 1; back <= ring->count && back <= RING_SIZE; back++) {
            const struct work *work = &ring->items[(ring->count - back) % RING_SIZE];
            if (work->end_ns <= since_ns)
                break;
            visit(work, context);
        }
}

void activity_clear(void)
{
    for (unsigned slot = 0; slot < flights.used; slot++)
        flights.slots[slot].is_open = false;
    flights.used = flights.first_free = 0;
}
