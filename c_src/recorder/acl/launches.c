#include "recorder/acl/launches.h"

#include "core/base/clocks.h"
#include "core/devices.h"
#include "recorder/acl/errors.h"
#include "recorder/loads/failure.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/monitor.h"

#include <string.h>

#define PATIENCE_NS (20 * NS_PER_S)
#define SHORT_PATIENCE_NS NS_PER_S /* where no wait is to be expected */
enum { MAX_PENDING = 1024, EVENTS_EACH = 3, MODELS_NAMED = 4 };

struct run {
    uint32_t ticket, model_id;
    int32_t timed_out; /* the code of a wait that has given up on it; or 0 */
    uint64_t known_ns; /* how long it is known to have taken: its launch, or until that wait */
};

/* A default stream, and a wait for a device, are a context's. A device's own context is 0. */
struct place {
    int32_t device;
    uint64_t context;
};

struct launch {
    struct run run; /* its ticket is 0 once it has been taken */
    struct place place;
    unsigned waits;
    uint64_t asked_ns; /* when it was last waited or asked for */
    uint64_t stream;
    uint64_t follower;            /* a stream that waits for it, or else its own */
    uint64_t events[EVENTS_EACH]; /* the first that were recorded after it, and the latest */
};

atomic_uint launches_pending;
atomic_bool launches_expect_waits;
FAST_THREAD_LOCAL uint64_t launches_context;

/* Under the monitor's lock. A launch's number gives its place. */
static struct {
    uint64_t oldest, next;
    struct launch ring[MAX_PENDING];
} launches;

static struct place here(void)
{
    return (struct place){devices_current(), launches_context};
}

/* The next that is pending from *number on, and before `until`; or NULL. */
static struct launch *next_before(uint64_t *number, uint64_t until)
{
    while (*number < until)
        if (launches.ring[(*number)++ % MAX_PENDING].run.ticket)
            return &launches.ring[(*number - 1) % MAX_PENDING];
    return NULL;
}

static struct run take(struct launch *launch)
{
    struct run run = launch->run;
    launch->run.ticket = 0;
    launches_pending--;
    while (launches.oldest < launches.next &&
           !launches.ring[launches.oldest % MAX_PENDING].run.ticket)
        launches.oldest++;
    return run;
}

static void end(struct run run, int32_t code, uint32_t flags)
{
    KEEP_ERRNO;
    char text[32];
    const char *failure = failure_describe(text, sizeof text, code, NULL) ? text : NULL;
    struct ended ended = monitor_end(
        run.ticket, (struct ending){NO_SERIES, 1, failure, flags, .timed_ns = run.known_ns});
    if (ended.flags & WORK_IS_FIRST && !failure)
        loads_journal_first_run(run.model_id, run.known_ns);
}

static void end_unseen(struct run run)
{
    quick_lock_take(&monitor_lock);
    if (own_flight(run.ticket))
        own_flight(run.ticket)->work.flags &= ~WORK_IS_AWAITED;
    quick_lock_release(&monitor_lock);
    end(run, run.timed_out, 0);
}

void launches_add(uint32_t ticket, uint32_t model_id, uint64_t stream)
{
    struct place place = here();
    uint64_t now_ns = clock_raw_ns();
    quick_lock_take(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    struct launch *launch = &launches.ring[launches.next % MAX_PENDING];
    struct run oldest = flight && launch->run.ticket ? take(launch) : (struct run){0};
    if (flight) {
        flight->work.amount = (now_ns - flight->work.start_ns) | 1;
        flight->work.flags |= WORK_IS_LAUNCH;
        *launch = (struct launch){{ticket, model_id, .known_ns = flight->work.amount},
                                  place,
                                  .asked_ns = now_ns,
                                  .stream = stream,
                                  .follower = stream};
        launches.next++;
        launches_pending++;
    }
    quick_lock_release(&monitor_lock);
    if (oldest.ticket)
        end_unseen(oldest);
}

/* A default stream's handle is 0. */
static bool is_covered(const struct launch *launch, struct awaited awaited, struct place place)
{
    if (awaited.kind == AWAITS_EVENT) {
        for (int i = 0; awaited.handle && i < EVENTS_EACH; i++)
            if (launch->events[i] == awaited.handle)
                return true;
        return false;
    }
    bool is_here = launch->place.device == place.device && launch->place.context == place.context;
    bool is_on_stream = launch->stream == awaited.handle || launch->follower == awaited.handle;
    return awaited.kind == AWAITS_DEVICE ? is_here : is_on_stream && (awaited.handle || is_here);
}

/* Runs what follows for each `launch` that is covered, and its `flight`. */
#define FOR_EACH_COVERED(awaited, place)                                                           \
    uint64_t number = launches.oldest;                                                             \
    struct flight *flight;                                                                         \
    for (struct launch * launch; (launch = next_before(&number, (awaited).until));)                \
        if (is_covered(launch, awaited, place) && (flight = own_flight(launch->run.ticket)))

void launches_note_event(uint64_t event, uint64_t stream)
{
    struct place place = here();
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));) {
        uint64_t *last = &launch->events[EVENTS_EACH - 1], *room = last;
        for (uint64_t *one = last + 1; one-- > launch->events;)
            if (!*one || *one == event) /* an event forgets where it was before */
                *(room = one) = 0;
        if (is_covered(launch, (struct awaited){AWAITS_STREAM, .handle = stream}, place))
            *room = event;
    }
}

void launches_note_follower(uint64_t event, uint64_t stream)
{
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));)
        if (is_covered(launch, (struct awaited){AWAITS_EVENT, .handle = event}, launch->place))
            launch->follower = stream;
}

uint64_t launches_next(void)
{
    HOLD_QUICK(&monitor_lock);
    return launches.next;
}

static void name_model(char *text, unsigned series)
{
    static const char DIGITS[] = "0123456789abcdef";
    char word[] = {' ', DIGITS[series >> 8 & 15], DIGITS[series >> 4 & 15], DIGITS[series & 15], 0};
    size_t size = strlen(text);
    if (size < sizeof "stream" + (MODELS_NAMED - 1) * strlen(word) && !strstr(text, word))
        memcpy(text + size, word, sizeof word);
}

void launches_await(struct awaited *awaited, char *text)
{
    struct place place = here();
    HOLD_QUICK(&monitor_lock);
    awaited->until = launches.next;
    FOR_EACH_COVERED (*awaited, place) {
        launch->waits++;
        flight->work.flags |= WORK_IS_AWAITED;
        name_model(text, flight->work.series);
    }
}

bool launches_go_on(struct awaited awaited, bool has_waited, int32_t code,
                    const struct error *error)
{
    struct place place = here();
    uint64_t now_ns = clock_raw_ns();
    bool were_any = false;
    HOLD_QUICK(&monitor_lock);
    FOR_EACH_COVERED (awaited, place) {
        launch->asked_ns = now_ns;
        if ((launch->waits -= has_waited && launch->waits))
            continue;
        flight->work.flags &= ~WORK_IS_AWAITED;
        if (!error || (own_flight(monitor_request) && flight->work.request != monitor_request))
            continue;
        launch->run.timed_out = code;
        launch->run.known_ns = now_ns - flight->work.start_ns;
        flight->work.flags |= WORK_TIMED_OUT;
        were_any |= errors_attach(flight, error) && !flight->work.request;
    }
    return were_any;
}

/* The launches of one model on one stream. They ran in turn, and so share their time. */
struct group {
    unsigned count;
    uint64_t start_ns;
    struct run runs[MAX_PENDING];
};

static bool take_group(struct group *group, struct awaited awaited, const struct error *error)
{
    struct place place = here();
    uint64_t stream = 0;
    unsigned series = 0;
    group->start_ns = group->count = 0;
    HOLD_QUICK(&monitor_lock);
    FOR_EACH_COVERED (awaited, place) {
        if (group->count && (launch->stream != stream || flight->work.series != series))
            continue;
        if (!group->count)
            group->start_ns = flight->work.start_ns;
        stream = launch->stream;
        series = flight->work.series;
        if (!flight->work.request || own_flight(flight->work.request))
            launch->run.timed_out = 0; /* it was still wanted */
        if (!launch->run.timed_out)
            flight->work.flags = (flight->work.flags & ~WORK_TIMED_OUT) | WORK_IS_AWAITED;
        if (error)
            errors_attach(flight, error);
        if (error && flight->work.request != monitor_request)
            errors_attach(own_flight(flight->work.request), error);
        group->runs[group->count++] = take(launch);
    }
    return group->count;
}

static bool covers_one_model(struct awaited awaited)
{
    struct place place = here();
    const struct work *first = NULL;
    HOLD_QUICK(&monitor_lock);
    FOR_EACH_COVERED (awaited, place) {
        first = first ? first : &flight->work;
        if (first->series != flight->work.series)
            return false;
    }
    return first;
}

bool launches_finish(struct awaited awaited, int32_t code, const struct error *error)
{
    struct group group;
    bool is_whole = error && covers_one_model(awaited);
    struct error bare = error ? *error : (struct error){0};
    bare.text = is_whole ? bare.text : 0; /* whose kernel it names is not known */
    while (launches_pending && take_group(&group, awaited, error ? &bare : NULL)) {
        uint64_t each_ns = (clock_raw_ns() - group.start_ns) / group.count | 1;
        for (struct run *run = group.runs; run < group.runs + group.count; run++) {
            if (run->timed_out) {
                end_unseen(*run);
                continue;
            }
            run->known_ns = each_ns;
            end(*run, code, group.count > 1 ? WORK_IS_AVERAGE : 0);
        }
    }
    return is_whole;
}

static bool is_abandoned(const struct launch *launch, uint64_t now_ns, bool is_last)
{
    const struct flight *flight = own_flight(launch->run.ticket);
    if (!flight || launch->waits)
        return !flight;
    if (launch->run.timed_out && (is_last || flight->work.request))
        return is_last || !own_flight(flight->work.request);
    bool is_expected = launches_expect_waits && !launch->run.timed_out;
    return launch->asked_ns + (is_expected ? PATIENCE_NS : SHORT_PATIENCE_NS) < now_ns;
}

void launches_sweep(bool is_last)
{
    struct group group;
    uint64_t now_ns = clock_raw_ns();
    group.count = 0;
    quick_lock_take(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));)
        if (is_abandoned(launch, now_ns, is_last))
            group.runs[group.count++] = take(launch);
    quick_lock_release(&monitor_lock);
    for (unsigned i = 0; i < group.count; i++)
        end_unseen(group.runs[i]);
}

void launches_forget(void)
{
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));)
        take(launch);
}
