#include "recorder/monitor/monitor.h"

#include "core/base/clocks.h"
#include "core/gate.h"
#include "core/status.h"
#include "recorder/monitor/allocations.h"
#include "recorder/monitor/details.h"
#include "recorder/monitor/ids.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

#define LEAST_KEPT_LOAD_NS (500 * NS_PER_MS)
enum { MODEL_CACHE_SIZE = 1024 };
static const uint64_t LEAST_IN_RING_NS[RINGS] = {16 * NS_PER_MS, NS_PER_MS, 0};

FAST_THREAD_LOCAL uint32_t monitor_request;

/* Under the monitor's lock. */
static struct {
    uint32_t serial;                  /* it outlasts a live state, as tickets may */
    uint16_t first_free, next_victim; /* a free slot's number is kept plus 1 */
    bool wakes_keeper;                /* at the next beginning */
} flights;

static _Atomic uint64_t model_cache[MODEL_CACHE_SIZE]; /* an id, and its series plus 1 */

/* Where all are taken, one is dropped, and *dropped is set. */
static __attribute__((noinline)) uint32_t new_slot(bool *dropped)
{
    cell *page =
        own->flight_count < MAX_FLIGHTS ? &own->pages[own->flight_count / FLIGHTS_IN_PAGE] : NULL;
    if (page && (*page || (*page = live_add(FLIGHTS_IN_PAGE * sizeof(struct flight)))))
        return own->flight_count++;
    *dropped = true;
    return own->flight_count ? flights.next_victim++ % own->flight_count : MAX_FLIGHTS;
}

static ALWAYS_INLINE uint32_t take_slot(bool *dropped)
{
    if (!flights.first_free)
        return own ? new_slot(dropped) : MAX_FLIGHTS;
    uint32_t slot = flights.first_free - 1u;
    flights.first_free = own ? own_flight_at(slot)->next_free : 0;
    return own ? slot : MAX_FLIGHTS;
}

static void set_text(struct work *work, const char *text, size_t size)
{
    if ((size = live_text_size(text, size)))
        memcpy(work->text, text, size);
    work->text[size] = '\0';
}

static ALWAYS_INLINE void note_if_shared(struct work *request, const struct series *route)
{
    bool uses_shared = route && 5 * route->with_shared > 4 * route->all.count;
    request->flags = (request->flags & ~WORK_USES_SHARED) | (uses_shared ? WORK_USES_SHARED : 0);
}

static ALWAYS_INLINE void set_series(struct flight *flight, uint16_t number)
{
    const struct series *series = series_at(number);
    flight->work.series = series ? number : NO_SERIES;
    flight->usual_bucket = series ? series->usual_bucket : 0;
    if (flight->work.kind == WORK_REQUEST)
        note_if_shared(&flight->work, series);
}

static uint16_t flag_of_shapes(const struct work *run)
{
    struct series *series = series_at(run->series);
    if (series && run->flags & WORK_IS_FIRST)
        series->first_runs++;
    return series && *run->text && series_is_new_shape(series, run->text) ? WORK_IS_NEW_SHAPE : 0;
}

static ALWAYS_INLINE uint32_t open_flight(uint32_t slot, const struct beginning *beginning,
                                          uint32_t thread, uint64_t now)
{
    bool is_request = beginning->kind == WORK_REQUEST;
    flights.serial += MAX_FLIGHTS;
    uint32_t ticket = (flights.serial ? flights.serial : (flights.serial = MAX_FLIGHTS)) | slot;
    struct flight *flight = own_flight_at(slot);
    struct work *work = &flight->work;
    work->start_ns = now - beginning->ago_ns;
    work->end_ns = 0;
    /* A task that a request has started may outlive it, as a batcher does. Its work is then shared.
     */
    work->request = is_request ? ticket : own_flight(monitor_request) ? monitor_request : 0;
    flight->worker = work->thread = thread;
    flight->pthread = (uintptr_t)gate_thread.pthread;
    flight->samples = 0;
    flight->held_bytes = flight->stream.first_ns = flight->ids = flight->note_size = 0;
    work->amount = beginning->amount;
    work->kind = beginning->kind;
    work->flags = beginning->flags;
    work->model_id = beginning->model_id;
    set_series(flight, beginning->series);
    set_text(work, beginning->text, beginning->size);
    if (beginning->kind == WORK_EXECUTION && (beginning->size || beginning->flags))
        work->flags |= flag_of_shapes(work);
    if (is_request && beginning->size)
        ids_count(flight, true);
    flight->number = own->requests += is_request;
    flight->range = beginning->range;
    live_in_order();
    return flight->ticket = ticket;
}

static ALWAYS_INLINE uint32_t begin(const struct beginning *beginning)
{
    uint32_t thread = gate_this_thread()->tid;
    uint64_t now = clock_raw_ns();
    bool dropped = false;
    quick_lock_take(&monitor_lock);
    uint32_t slot = take_slot(&dropped);
    uint32_t ticket = slot < MAX_FLIGHTS ? open_flight(slot, beginning, thread, now) : 0;
    bool wakes = flights.wakes_keeper;
    flights.wakes_keeper = false;
    quick_lock_release(&monitor_lock);
    if (__builtin_expect(wakes, 0))
        wakeup_signal(&notable_queued);
    if (dropped) {
        KEEP_ERRNO;
        status_count_dropped(1);
        status_warn("more than %d requests, executions and ranges are in flight, so the monitor "
                    "drops some; end each that you begin",
                    MAX_FLIGHTS);
    }
    return ticket;
}

uint32_t monitor_begin(const struct beginning *beginning)
{
    return begin(beginning);
}

static ALWAYS_INLINE void remember(const struct work *work)
{
    unsigned ring = 0;
    while (work->end_ns - work->start_ns < LEAST_IN_RING_NS[ring])
        ring++;
    own->rings[ring][own->ended[ring] % RING_SPANS] = *work;
    live_in_order();
    own->ended[ring]++;
}

/* Returns whether to wake the keeper. */
static ALWAYS_INLINE bool count(struct series *series, struct flight *flight, struct ending ending)
{
    struct work *work = &flight->work;
    uint64_t duration_ns = ending.timed_ns ? ending.timed_ns : work->end_ns - work->start_ns;
    own->last_ns = work->end_ns;
    if (!own->first_ns)
        own->first_ns = work->end_ns;
    if (work->kind == WORK_REQUEST)
        note_if_shared(work, series);
    series_count(series, ending.count, ending.failure, duration_ns);
    bool stands_alone = work->kind == WORK_REQUEST || !work->request;
    if (work->kind == WORK_REQUEST)
        series->with_shared += own->shared_ns >= work->start_ns;
    else if (stands_alone)
        own->shared_ns = work->start_ns;
    if (ending.timed_ns) {
        series->timed |=
            work->flags & (WORK_IS_AWAITED | WORK_TIMED_OUT) ? TIMED_TO_WAIT : TIMED_BY_LAUNCH;
        if (!(work->flags & WORK_IS_AWAITED))
            work->end_ns = work->start_ns + duration_ns;
        else if (stands_alone)
            work->start_ns = work->end_ns - duration_ns;
    }
    bool is_faulty = ending.failure || work->flags & WORK_HAS_ERRORS;
    if (__builtin_expect(flight->stream.first_ns != 0, 0)) {
        details_end_pause(&flight->stream, duration_ns);
        duration_ns = flight_rank_ns(flight, work->end_ns);
        series = is_faulty ? series : series_at(flight->stream.series);
    }
    bool is_notable = is_faulty || duration_ns > series->to_beat_ns || series->samples_wanted ||
                      (work->flags & WORK_IS_JOINED && duration_ns > series_overdue_ns(series));
    return stands_alone && is_notable && notable_offer(series, flight, ending.failure);
}

static __attribute__((cold)) bool offer_load(const struct flight *load)
{
    if (load->work.request || load->work.end_ns - load->work.start_ns < LEAST_KEPT_LOAD_NS)
        return false;
    struct series *loads =
        series_at(series_find(&(struct series_key){SERIES_OF_LOADS, .name = ""}));
    return loads && notable_offer(loads, load, NULL);
}

static ALWAYS_INLINE void free_slot(struct flight *flight)
{
    flight->next_free = flights.first_free;
    flights.first_free = (uint16_t)(flight->ticket % MAX_FLIGHTS + 1);
    flight->ticket = 0;
}

static ALWAYS_INLINE bool close_flight(struct flight *flight, struct ending ending)
{
    struct work *work = &flight->work;
    work->end_ns = clock_raw_ns(); /* under the lock, so that the rings are in order */
    live_in_order();
    work->flags |= ending.flags | (ending.failure ? WORK_FAILED : 0);
    if (ending.series != NO_SERIES && ending.series != work->series)
        set_series(flight, ending.series);
    struct series *series = series_at(work->series);
    bool wakes = series ? ending.count && count(series, flight, ending)
                        : work->kind == WORK_LOAD && flight->samples && offer_load(flight);
    /* With no requests to explain, one execution says nothing of another. */
    if (work->kind != WORK_REQUEST && ending.count &&
        (own->requests || work->kind != WORK_EXECUTION) &&
        (!ending.timed_ns || work->flags & WORK_IS_AWAITED))
        remember(work);
    if (flight->ids)
        ids_count(flight, false);
    if (flight->held_bytes)
        allocations_leave_behind(flight);
    if (ending.names && series && flight->range.capture) {
        (void)snprintf(ending.names->route, sizeof ending.names->route, "%s", series_name(series));
        monitor_request_id(flight, gate_thread.pid, ending.names->id);
    }
    free_slot(flight);
    return wakes;
}

static ALWAYS_INLINE struct ended end(uint32_t ticket, struct ending ending)
{
    struct ended ended = {0};
    if (!ticket)
        return ended;
    quick_lock_take(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    bool wakes = flight && close_flight(flight, ending);
    if (flight)
        ended = (struct ended){flight->work.end_ns - flight->work.start_ns, flight->work.flags,
                               flight->range};
    quick_lock_release(&monitor_lock);
    if (wakes)
        wakeup_signal(&notable_queued);
    return ended;
}

struct ended monitor_end(uint32_t ticket, struct ending ending)
{
    return end(ticket, ending);
}

uint32_t monitor_begin_call(const char *text, uint64_t bytes)
{
    return begin(&(struct beginning){WORK_DEVICE, NO_SERIES, .text = text, .size = strlen(text),
                                     .amount = bytes});
}

void monitor_end_call(uint32_t ticket)
{
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    if (flight && flight->work.request) {
        flight->work.end_ns = clock_raw_ns();
        remember(&flight->work);
    }
    if (flight)
        free_slot(flight);
}

void monitor_request_id(const struct flight *request, uint32_t pid, char id[TEXT_SIZE])
{
    if (*request->work.text)
        memcpy(id, request->work.text, TEXT_SIZE);
    else
        (void)snprintf(id, TEXT_SIZE, "%u-%" PRIu64, pid, request->number);
}

void monitor_note(uint8_t kind, const char *text, uint32_t request, uint64_t duration_ns,
                  uint32_t beat)
{
    struct work work = {.thread = gate_this_thread()->tid, .series = NO_SERIES, .kind = kind};
    set_text(&work, text, strlen(text));
    HOLD_QUICK(&monitor_lock);
    work.end_ns = clock_raw_ns();
    work.start_ns = work.end_ns - duration_ns;
    const struct flight *owner = own_flight(request);
    work.request = owner ? request : 0;
    if (owner && kind == WORK_EVENT_LOOP)
        monitor_request_id(owner, gate_thread.pid, work.text);
    samples_find_stacks(own_flight(beat), &work);
    if (own)
        remember(&work);
}

void monitor_move_request(uint32_t ticket, enum move move)
{
    uint32_t thread = gate_this_thread()->tid;
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    if (flight && move == MOVE_HERE)
        flight->worker = thread;
    else if (flight && flight->worker == thread)
        flight->worker = move == MOVE_HOME ? flight->work.thread : 0;
}

bool monitor_is_quiet(uint32_t *serial)
{
    HOLD_QUICK(&monitor_lock);
    flights.wakes_keeper = *serial == flights.serial;
    *serial = flights.serial;
    return flights.wakes_keeper;
}

bool monitor_name_request(uint32_t ticket, uint16_t series, const char *id)
{
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    if (flight)
        set_series(flight, series);
    if (flight && id) {
        set_text(&flight->work, id, strlen(id));
        ids_count(flight, true);
    }
    return flight;
}

void monitor_trace_request(uint32_t ticket, const uint8_t trace[TRACE_SIZE])
{
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    if (flight) {
        memcpy(flight->trace, trace, TRACE_SIZE);
        flight->work.flags |= WORK_HAS_TRACE;
    }
}

uint16_t monitor_series(const struct series_key *key)
{
    HOLD_QUICK(&monitor_lock);
    return own ? series_find(key) : NO_SERIES;
}

/* The runtime's ids and ours count up from different high bits. */
static _Atomic uint64_t *cached(uint32_t model_id)
{
    return &model_cache[(model_id + (model_id >> 22)) % MODEL_CACHE_SIZE];
}

uint16_t monitor_series_of_model(uint32_t model_id)
{
    uint64_t entry = atomic_load_explicit(cached(model_id), memory_order_relaxed);
    return entry >> 32 == model_id ? (uint16_t)(entry - 1) : NO_SERIES;
}

uint32_t monitor_begin_usual(uint32_t model_id)
{
    uint16_t series = monitor_series_of_model(model_id);
    return series == NO_SERIES
               ? 0
               : begin(&(struct beginning){WORK_EXECUTION, series, .model_id = model_id});
}

uint64_t monitor_end_usual(uint32_t ticket)
{
    struct ended ended = end(ticket, (struct ending){NO_SERIES, .count = 1});
    return ended.flags & WORK_IS_FIRST ? ended.duration_ns : 0;
}

void monitor_set_model(uint32_t model_id, uint16_t series)
{
    *cached(model_id) = (uint64_t)model_id << 32 | (uint16_t)(series + 1);
}

void monitor_forget(void)
{
    HOLD_QUICK(&monitor_lock);
    flights.first_free = 0;
    for (unsigned i = 0; i < MODEL_CACHE_SIZE; i++)
        model_cache[i] = 0;
    series_forget();
    allocations_forget();
    notable_forget();
    samples_forget();
}
