/* The work that is in flight, and that which has lately ended. Callers hold the monitor's lock. */
#ifndef GE_PROF_ACTIVITY_H
#define GE_PROF_ACTIVITY_H

#include "ge_prof.h"

enum { SLOT_BITS = 14, MAX_FLIGHTS = 1 << SLOT_BITS, WORK_TEXT_SIZE = 68 };

enum work_kind { WORK_REQUEST, WORK_EXECUTION, WORK_RANGE, WORK_LOAD, WORK_GC, WORK_EVENT_LOOP };
enum { WORK_FAILED = 1, WORK_IS_FIRST = 2 };

struct work {
    uint64_t start_ns, end_ns; /* raw; the second is 0 while it lasts */
    uint32_t request;          /* the ticket of the request that it belongs to or is; or 0 */
    uint32_t thread;
    uint16_t series;
    uint8_t kind, flags;
    /* A request's id, an execution's shapes, a range's text, a load's model, or the id of the
     * request that held the event loop. */
    char text[WORK_TEXT_SIZE];
};

struct flight {
    struct work work;
    uint32_t ticket; /* its slot, and how often that has been used; never 0 */
    uint16_t next_free;
    bool is_open;
    uint64_t number;    /* of a request, in this process */
    ge_prof_span range; /* a request's, in the capture */
};

/* Pages are touched only as they are needed. */
extern struct flights {
    struct flight slots[MAX_FLIGHTS];
    uint16_t used, first_free, next_victim; /* a free slot's number is kept plus 1 */
} flights __attribute__((visibility("hidden")));

/* A flight with only its ticket set. Where all are taken, one is dropped, and *dropped is set. */
static inline struct flight *activity_open(bool *dropped)
{
    uint32_t slot;
    if (flights.first_free) {
        slot = flights.first_free - 1u;
        flights.first_free = flights.slots[slot].next_free;
    } else if (flights.used < MAX_FLIGHTS) {
        slot = flights.used++;
    } else {
        slot = flights.next_victim++ % MAX_FLIGHTS;
        *dropped = true;
    }
    struct flight *flight = &flights.slots[slot];
    uint32_t uses = ((flight->ticket >> SLOT_BITS) + 1) << SLOT_BITS;
    flight->ticket = (uses ? uses : MAX_FLIGHTS) | slot;
    flight->is_open = true;
    return flight;
}

/* NULL if it has been closed. */
static inline struct flight *activity_find(uint32_t ticket)
{
    struct flight *flight = &flights.slots[ticket % MAX_FLIGHTS];
    return flight->is_open && flight->ticket == ticket ? flight : NULL;
}

static inline void activity_close(struct flight *flight)
{
    flight->is_open = false;
    flight->next_free = flights.first_free;
    flights.first_free = (uint16_t)(flight - flights.slots + 1);
}

/* The slots that have been used, of which some are open. */
struct flight *activity_flights(unsigned *count);

void activity_remember(const struct work *work);

/* Shows `visit` each piece of work that is open, and then each remembered one that ended after
 * `since_ns`, the longer ones first. */
void activity_visit(uint64_t since_ns, void (*visit)(const struct work *, void *), void *context);

void activity_clear(void);

#endif
