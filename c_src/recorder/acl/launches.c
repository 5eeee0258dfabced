#include "recorder/acl/launches.h"

#include "core/base/clocks.h"
#include "core/devices.h"
#include "recorder/acl/errors.h"
#include "recorder/loads/loads.h"
#include "recorder/monitor/monitor.h"

#include <string.h>

#define PATIENCE_NS (10 * NS_PER_S)
#define FIRST_PATIENCE_NS NS_PER_S /* for a model that has never been waited for */
enum { MAX_PENDING = 1024, EVENTS_EACH = 3, MODELS_NAMED = 4 };

struct run {
    uint32_t ticket, model_id;
};

struct launch {
    struct run run; /* its ticket is 0 once it has been taken */
    int32_t device;
    uint64_t stream;
    uint64_t follower;            /* a stream that waits for it, or else its own */
    uint64_t events[EVENTS_EACH]; /* the first that were recorded after it, and the latest */
};

atomic_uint launches_pending;

/* Under the monitor's lock. A launch's number gives its place. */
static struct {
    uint64_t oldest, next;
    struct launch ring[MAX_PENDING];
} launches;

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

static void end(struct run run, const char *failure, uint64_t timed_ns)
{
    KEEP_ERRNO;
    struct ended ended =
        monitor_end(run.ticket, (struct ending){NO_SERIES, 1, failure, .timed_ns = timed_ns});
    if (ended.flags & WORK_IS_FIRST && !failure)
        loads_journal_first_run(run.model_id, timed_ns);
}

static void end_unawaited(struct run run)
{
    quick_lock_take(&monitor_lock);
    struct flight *flight = own_flight(run.ticket);
    uint64_t launch_ns = flight ? flight->work.amount : 0;
    if (flight)
        flight->work.flags &= (uint16_t)~WORK_IS_AWAITED;
    quick_lock_release(&monitor_lock);
    end(run, NULL, launch_ns);
}

void launches_add(uint32_t ticket, uint32_t model_id, uint64_t stream)
{
    int32_t device = devices_current();
    uint64_t now_ns = clock_raw_ns();
    quick_lock_take(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    struct launch *launch = &launches.ring[launches.next % MAX_PENDING];
    struct run oldest = flight && launch->run.ticket ? take(launch) : (struct run){0};
    if (flight) {
        flight->work.amount = (now_ns - flight->work.start_ns) | 1;
        flight->work.flags |= WORK_IS_LAUNCH;
        *launch = (struct launch){{ticket, model_id}, device, stream, .follower = stream};
        launches.next++;
        launches_pending++;
    }
    quick_lock_release(&monitor_lock);
    if (oldest.ticket)
        end_unawaited(oldest);
}

/* Each device has a default stream, whose handle is 0. */
static bool is_covered(const struct launch *launch, struct awaited awaited, int32_t device)
{
    if (awaited.kind == AWAITS_EVENT) {
        for (int i = 0; awaited.handle && i < EVENTS_EACH; i++)
            if (launch->events[i] == awaited.handle)
                return true;
        return false;
    }
    bool is_on_stream = launch->stream == awaited.handle || launch->follower == awaited.handle;
    return awaited.kind == AWAITS_DEVICE
               ? launch->device == device
               : is_on_stream && (awaited.handle || launch->device == device);
}

void launches_note_event(uint64_t event, uint64_t stream)
{
    int32_t device = devices_current();
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));) {
        uint64_t *last = &launch->events[EVENTS_EACH - 1], *place = last;
        for (uint64_t *one = last + 1; one-- > launch->events;)
            if (!*one || *one == event) /* an event forgets where it was before */
                *(place = one) = 0;
        if (is_covered(launch, (struct awaited){AWAITS_STREAM, .handle = stream}, device))
            *place = event;
    }
}

void launches_note_follower(uint64_t event, uint64_t stream)
{
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));)
        if (is_covered(launch, (struct awaited){AWAITS_EVENT, .handle = event}, 0))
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
    int32_t device = devices_current();
    HOLD_QUICK(&monitor_lock);
    awaited->until = launches.next;
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));) {
        struct flight *flight =
            is_covered(launch, *awaited, device) ? own_flight(launch->run.ticket) : NULL;
        if (flight) {
            flight->work.flags |= WORK_IS_AWAITED;
            name_model(text, flight->work.series);
        }
    }
}

void launches_give_up(struct awaited awaited)
{
    int32_t device = devices_current();
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, awaited.until));)
        if (is_covered(launch, awaited, device) && own_flight(launch->run.ticket))
            own_flight(launch->run.ticket)->work.flags &= (uint16_t)~WORK_IS_AWAITED;
}

/* The launches of one model on one stream. They ran in turn, and so share their time. */
struct group {
    unsigned count;
    uint64_t start_ns;
    struct run runs[MAX_PENDING];
};

static bool take_group(struct group *group, struct awaited awaited, const struct error *error)
{
    int32_t device = devices_current();
    uint64_t stream = 0;
    unsigned series = 0;
    group->start_ns = group->count = 0;
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, awaited.until));) {
        struct flight *flight =
            is_covered(launch, awaited, device) ? own_flight(launch->run.ticket) : NULL;
        if (!flight ||
            (group->count && (launch->stream != stream || flight->work.series != series)))
            continue;
        if (!group->count)
            group->start_ns = flight->work.start_ns;
        stream = launch->stream;
        series = flight->work.series;
        flight->work.flags |= WORK_IS_AWAITED;
        if (error)
            errors_attach(flight, error);
        if (error && flight->work.request != monitor_request)
            errors_attach(own_flight(flight->work.request), error);
        group->runs[group->count++] = take(launch);
    }
    return group->count;
}

bool launches_finish(struct awaited awaited, const char *failure, const struct error *error)
{
    struct group group;
    bool were_any = false;
    for (; launches_pending && take_group(&group, awaited, error); were_any = true) {
        uint64_t each_ns = (clock_raw_ns() - group.start_ns) / group.count | 1;
        for (unsigned i = 0; i < group.count; i++)
            end(group.runs[i], failure, each_ns);
    }
    return were_any;
}

static bool is_abandoned(const struct flight *flight, uint64_t now_ns)
{
    const struct series *model = series_at(flight->work.series);
    uint64_t patience_ns = model && model->timed & TIMED_TO_WAIT ? PATIENCE_NS : FIRST_PATIENCE_NS;
    return !(flight->work.flags & WORK_IS_AWAITED) &&
           flight->work.start_ns + flight->work.amount + patience_ns < now_ns;
}

void launches_sweep(void)
{
    struct group group;
    uint64_t now_ns = clock_raw_ns();
    group.count = 0;
    quick_lock_take(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));)
        if (!own_flight(launch->run.ticket) || is_abandoned(own_flight(launch->run.ticket), now_ns))
            group.runs[group.count++] = take(launch);
    quick_lock_release(&monitor_lock);
    for (unsigned i = 0; i < group.count; i++)
        end_unawaited(group.runs[i]);
}

void launches_forget(void)
{
    HOLD_QUICK(&monitor_lock);
    uint64_t number = launches.oldest;
    for (struct launch *launch; (launch = next_before(&number, launches.next));)
        take(launch);
}
