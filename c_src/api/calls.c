#include "api/calls.h"

#include "api/device_uses.h"
#include "api/error_text.h"
#include "api/executions.h"
#include "api/once.h"
#include "api/spans.h"
#include "core/base/arrays.h"
#include "core/devices.h"
#include "core/status.h"
#include "recorder/acl/errors.h"
#include "recorder/acl/launches.h"
#include "recorder/monitor/allocations.h"
#include "recorder/monitor/monitor.h"

#include <string.h>

static unsigned current_device(void)
{
    uint32_t device = (uint32_t)devices_current();
    return device < UNKNOWN_DEVICE ? device : UNKNOWN_DEVICE;
}

static bool is_a_wait(const struct ge_prof_private_call *call)
{
    return call->kind >= GE_PROF_CALL_WAIT_STREAM && call->kind <= GE_PROF_CALL_WAIT_DEVICE;
}

static struct awaited awaited_by(const struct ge_prof_private_call *call)
{
    bool is_event = call->kind == GE_PROF_CALL_WAIT_EVENT || call->kind == GE_PROF_CALL_ASK_EVENT;
    return (struct awaited){is_event                                 ? AWAITS_EVENT
                            : call->kind == GE_PROF_CALL_WAIT_DEVICE ? AWAITS_DEVICE
                                                                     : AWAITS_STREAM,
                            call->first, call->until};
}

static void begin_wait(struct ge_prof_private_call *call)
{
    static const char WORDS[][sizeof "stream"] = {"stream", "event", "device"};
    struct awaited awaited = awaited_by(call);
    char text[TEXT_SIZE];
    memcpy(text, WORDS[awaited.kind], sizeof *WORDS);
    if (atomic_load_explicit(&launches_pending, memory_order_relaxed))
        launches_await(&awaited, text);
    call->until = awaited.until;
    call->ticket = monitor_begin_call(text, 0);
}

static void begin_copy(struct ge_prof_private_call *call)
{
    static const char *const WORDS[] = {"on_host", "to_device", "to_host",   "on_device",
                                        "copy",    "to_device", "on_device", "on_device"};
    uint32_t direction = (uint32_t)call->second;
    call->ticket =
        monitor_begin_call(direction < COUNT(WORDS) ? WORDS[direction] : "copy", call->first);
}

static void note_allocation(uint64_t address, uint64_t size, unsigned device, uint32_t request)
{
    quick_lock_take(&monitor_lock);
    bool has_room = !own || allocations_add(address, size, device, own_flight(request));
    quick_lock_release(&monitor_lock);
    if (has_room)
        return;
    KEEP_ERRNO;
    status_count_dropped(1);
    status_warn("the program holds more than %d allocations on devices; the rest are not counted",
                MAX_ALLOCATIONS);
}

/* Beforehand, since another thread may be given the address at once. CANN's own frees count too, as
 * what it allocates on its own threads is taken for the program's. */
static void begin_free(struct ge_prof_private_call *call)
{
    unsigned device = 0;
    HOLD_QUICK(&monitor_lock);
    call->second = own ? allocations_remove(call->first, &device) : 0;
    call->answer = device;
}

void calls_enter(struct ge_prof_private_call *call)
{
    call->is_programs = !once_thread.calls++ && !locks.held;
    if (call->kind == GE_PROF_CALL_RUN || call->kind == GE_PROF_CALL_LAUNCH)
        call->span = executions_before_call((uint32_t)call->first, call->second);
    else if (!may_record(GATE_MONITOR))
        call->is_programs = false;
    else if (call->kind == GE_PROF_CALL_FREE)
        begin_free(call);
    else if (call->is_programs && call->kind == GE_PROF_CALL_COPY)
        begin_copy(call);
    else if (call->is_programs && is_a_wait(call))
        begin_wait(call);
    else if (call->kind == GE_PROF_CALL_ASK_STREAM || call->kind == GE_PROF_CALL_ASK_EVENT)
        call->until = launches_pending ? launches_next() : 0;
}

static bool is_an_error(const struct ge_prof_private_call *call, int32_t code)
{
    return call->is_programs && gate_allows(GATE_MONITOR) && errors_is_one(code);
}

bool calls_wants_text(const struct ge_prof_private_call *call, int32_t code)
{
    KEEP_ERRNO;
    bool is_due = call->kind == GE_PROF_CALL_LOAD ||
                  (is_an_error(call, code) && errors_is_among_first(call->name, code));
    return is_due && error_text_is_wanted();
}

/* As for a thread with no context. Such a wait says nothing of what it was to wait for. */
static bool is_refusal(int32_t code)
{
    enum { FIRST_OF_DEVICE = 200000, TASK_TIMED_OUT = 107020 };
    return code < FIRST_OF_DEVICE && code != TASK_TIMED_OUT;
}

static bool is_impatience(int32_t code)
{
    enum { WAIT_TIMED_OUT = 107019, STREAM_TIMED_OUT = 507046, EVENT_TIMED_OUT = 507047 };
    return code == WAIT_TIMED_OUT || code == STREAM_TIMED_OUT || code == EVENT_TIMED_OUT;
}

void calls_failed(struct ge_prof_private_call *call, int32_t code, const char *text)
{
    KEEP_ERRNO;
    if (call->kind != GE_PROF_CALL_LOAD)
        error_text_hold(text);
    if (!is_an_error(call, code))
        return;
    struct error error = errors_count(call->name, code, text, error_text_follows_unread(text));
    unsigned device = current_device();
    quick_lock_take(&monitor_lock);
    if (own && call->kind == GE_PROF_CALL_ALLOCATE) {
        error.asked_bytes = call->first;
        error.held_bytes = own->device_bytes[device] - (own->device_bytes[device] > 0);
    }
    bool is_kept = errors_attach(own_flight(monitor_request), &error);
    is_kept |= errors_attach(own_flight(span_ticket(call->span)), &error);
    quick_lock_release(&monitor_lock);
    if (call->until && is_impatience(code)) {
        is_kept |= launches_go_on(awaited_by(call), is_a_wait(call), code, &error);
        call->until = 0;
    } else if (call->until && !is_refusal(code)) {
        is_kept |= launches_finish(awaited_by(call), code, &error);
    }
    if (!is_kept)
        errors_keep_alone(&error);
}

static void note_success(const struct ge_prof_private_call *call)
{
    if (call->kind == GE_PROF_CALL_ALLOCATE)
        note_allocation(call->answer, call->first, current_device(), monitor_request);
    else if (call->kind == GE_PROF_CALL_RECORD && launches_pending)
        launches_note_event(call->first, call->second);
    else if (call->kind == GE_PROF_CALL_FOLLOW && launches_pending)
        launches_note_follower(call->first, call->second);
    else if (call->until && (call->answer || is_a_wait(call)))
        launches_finish(awaited_by(call), 0, NULL);
    else if (call->until)
        launches_go_on(awaited_by(call), false, 0, NULL);
}

void calls_leave(struct ge_prof_private_call *call, int32_t code)
{
    once_thread.calls--;
    if (call->kind == GE_PROF_CALL_RUN || call->kind == GE_PROF_CALL_LAUNCH) {
        if (call->kind == GE_PROF_CALL_LAUNCH && !code)
            call->span = executions_launched(call->span, (uint32_t)call->first, call->answer);
        executions_after_call(call->span, (uint32_t)call->first, code);
        return;
    }
    if (call->ticket)
        monitor_end_call(call->ticket);
    if (!atomic_load_explicit(&launches_expect_waits, memory_order_relaxed) && call->is_programs &&
        call->kind >= GE_PROF_CALL_WAIT_STREAM && call->kind <= GE_PROF_CALL_RECORD)
        launches_expect_waits = true;
    if (call->is_programs && (!code || (is_a_wait(call) && !errors_is_one(code))))
        note_success(call);
    else if (code && call->kind == GE_PROF_CALL_FREE)
        note_allocation(call->first, call->second, (unsigned)call->answer, 0);
    else if (call->until)
        launches_go_on(awaited_by(call), is_a_wait(call), 0, NULL);
}

void calls_note_closed_devices(bool all)
{
    for (unsigned device = 0; device < DEVICE_ROOM; device++) {
        if (!all && (device == UNKNOWN_DEVICE || device_uses_has(device)))
            continue;
        HOLD_QUICK(&monitor_lock);
        if (own && own->device_bytes[device] > 1)
            allocations_remove_all(device);
    }
}
