#include "recorder/acl/errors.h"

#include "core/base/arrays.h"
#include "core/base/clocks.h"
#include "core/gate.h"
#include "recorder/acl/faults.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/samples.h"
#include "recorder/monitor/series.h"

#include <stdio.h>
#include <string.h>

bool errors_is_one(int32_t code)
{
    static const int32_t ANSWERS[] = {
        0,      100002, 100037, /* a library has already begun or ended ACL */
        507004, 507006,         /* a stream or an event is not ready */
        507005, 507023, 507901, 207003, 207016, 207017, /* ACL itself takes these for a good wait */
    };
    for (size_t i = 0; i < COUNT(ANSWERS); i++)
        if (code == ANSWERS[i])
            return false;
    return true;
}

static uint16_t find(const char *call, int32_t code)
{
    return own ? series_find(&(struct series_key){SERIES_OF_ERRORS, call, .digest = (uint32_t)code})
               : NO_SERIES;
}

bool errors_is_among_first(const char *call, int32_t code)
{
    HOLD_QUICK(&monitor_lock);
    uint16_t number = find(call, code);
    return number != NO_SERIES && series_at(number)->minute.count < KEPT_EACH;
}

struct error errors_count(const char *call, int32_t code, const char *text, bool is_mixed)
{
    char kernel[FAULT_NAME_SIZE], both[STACK_SIZE];
    faults_take(code, kernel);
    (void)snprintf(both, sizeof both, "%s\n%s\n%s", kernel, text && is_mixed ? "mixed" : "",
                   text ? text : "");
    HOLD_QUICK(&monitor_lock);
    struct error error = {.series = find(call, code)};
    if (error.series == NO_SERIES)
        return error;
    series_count(series_at(error.series), 1, true, 0);
    own->last_ns = clock_raw_ns();
    own->first_ns = own->first_ns ? own->first_ns : own->last_ns;
    error.count = 1;
    error.text = both[2] ? samples_intern((struct ge_prof_private_text){both, strlen(both)}) : 0;
    return error;
}

bool errors_attach(struct flight *flight, const struct error *error)
{
    if (!flight || !error->count)
        return flight;
    if (!(flight->work.flags & WORK_HAS_ERRORS))
        memset(flight->errors, 0, sizeof flight->errors);
    struct error *place = flight->errors, *end = place + ERRORS_EACH;
    while (place < end && place->count && place->series != error->series)
        place++;
    if (place < end && !place->count)
        *place = *error;
    else if (place < end)
        place->count += place->count < UINT16_MAX;
    live_in_order();
    flight->work.flags |= WORK_HAS_ERRORS;
    return true;
}

void errors_keep_alone(const struct error *error)
{
    uint64_t now_ns = clock_raw_ns();
    struct flight alone = {.work = {now_ns, now_ns, .thread = gate_this_thread()->tid,
                                    .series = error->series, .flags = WORK_FAILED,
                                    .kind = WORK_DEVICE}};
    errors_attach(&alone, error);
    quick_lock_take(&monitor_lock);
    struct series *series = own ? series_at(error->series) : NULL;
    bool wakes = series && notable_offer(series, &alone, "");
    quick_lock_release(&monitor_lock);
    if (wakes)
        wakeup_signal(&notable_queued);
}
