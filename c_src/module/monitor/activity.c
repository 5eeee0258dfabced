#include "module/monitor/activity.h"

#include "posix/arrays.h"
#include "posix/clocks.h"

enum { RING_SIZE = 2048 };

/* There is a ring for each order of length, so that a flood of short work cannot push out the one
 * long piece that explains a request. */
static const uint64_t LEAST_NS[] = {16 * NS_PER_MS, NS_PER_MS, 0};

/* Pages are touched only as they are needed. */
static struct {
    struct flight flights[MAX_FLIGHTS];
    uint16_t used, first_free, next_victim; /* a free slot's number is kept plus 1 */
    struct ring {
        struct work items[RING_SIZE];
        uint64_t count;
    } rings[COUNT(LEAST_NS)];
} activity;

struct flight *activity_open(bool *dropped)
{
    uint32_t slot;
    if (activity.first_free) {
        slot = activity.first_free - 1u;
        activity.first_free = activity.flights[slot].next_free;
    } else if (activity.used < MAX_FLIGHTS) {
        slot = activity.used++;
    } else {
        slot = activity.next_victim++ % MAX_FLIGHTS;
        *dropped = true;
    }
    struct flight *flight = &activity.flights[slot];
    uint32_t uses = ((flight->ticket >> SLOT_BITS) + 1) << SLOT_BITS;
    flight->ticket = (uses ? uses : MAX_FLIGHTS) | slot;
    flight->is_open = true;
    return flight;
}

struct flight *activity_find(uint32_t ticket)
{
    struct flight *flight = &activity.flights[ticket % MAX_FLIGHTS];
    return flight->is_open && flight->ticket == ticket ? flight : NULL;
}

void activity_close(struct flight *flight)
{
    flight->is_open = false;
    flight->next_free = activity.first_free;
    activity.first_free = (uint16_t)(flight - activity.flights + 1);
}

struct flight *activity_flights(unsigned *count)
{
    *count = activity.used;
    return activity.flights;
}

void activity_remember(const struct work *work)
{
    struct ring *ring = activity.rings;
    while (work->end_ns - work->start_ns < LEAST_NS[ring - activity.rings])
        ring++;
    ring->items[ring->count++ % RING_SIZE] = *work;
}

void activity_visit(uint64_t since_ns, void (*visit)(const struct work *, void *), void *context)
{
    for (unsigned slot = 0; slot < activity.used; slot++)
        if (activity.flights[slot].is_open)
            visit(&activity.flights[slot].work, context);
    for (const struct ring *ring = activity.rings; ring < activity.rings + COUNT(LEAST_NS); ring++)
        for (uint64_t back = 1; back <= ring->count && back <= RING_SIZE; back++) {
            const struct work *work = &ring->items[(ring->count - back) % RING_SIZE];
            if (work->end_ns <= since_ns)
                break;
            visit(work, context);
        }
}

void activity_clear(void)
{
    for (unsigned slot = 0; slot < activity.used; slot++)
        activity.flights[slot].is_open = false;
    activity.used = activity.first_free = 0;
}
