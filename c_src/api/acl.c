/* Follows a program's calls to ACL, for the hooks. See acl_calls.h. */
#include "acl_calls.h"

#include "api/calls.h"
#include "api/deferred.h"
#include "api/device_uses.h"
#include "api/error_text.h"
#include "api/executions.h"
#include "api/life_cycle.h"
#include "api/model_calls.h"
#include "api/once.h"
#include "core/base/clocks.h"
#include "core/base/locks.h"
#include "core/cann.h"
#include "core/control.h"
#include "core/gate.h"
#include "core/session.h"
#include "core/status.h"
#include "private.h"
#include "recorder/acl/datasets.h"
#include "recorder/acl/faults.h"
#include "recorder/acl/launches.h"
#include "recorder/loads/loads.h"

#include <inttypes.h>

/* While we start or stop a collector, CANN's callbacks run on our thread, and may call ACL too. */
static bool is_within_us(void)
{
    return locks.held != 0;
}

static void arm(void)
{
    once.expects_calls = true;
    life_cycle_arm_by_default();
}

static void before_init(void)
{
    deferred_hold(1);
}

static void after_init(const char *config_path)
{
    bool had_config = config_path && *config_path;
    if (had_config)
        error_text_note_config(config_path);
    deferred_hold(-1);
    if (is_within_us())
        return;
    ge_prof_private_note_acl_init(had_config ? GE_PROF_ACL_WITH_CONFIG : GE_PROF_ACL_BARE);
    ge_prof_private_start_if_armed(true);
}

static void finalized(void)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    once_thread.told++;
    loads_unload_acls();
    device_uses_clear();
    calls_note_closed_devices(true);
    life_cycle_write_totals();
}

static uint64_t before_open(void)
{
    ge_prof_private_start_if_armed(true);
    while (!is_within_us() && !ge_prof_private_turnstile_enter())
        ge_prof_private_turnstile_wait();
    return clock_raw_ns();
}

static void journal_open_call(uint64_t began_ns, int32_t device, bool with_context, int64_t code)
{
    FLUSH_JOURNAL;
    struct instant now = clock_now();
    uint64_t duration_ns = now.raw_ns - began_ns;
    struct buffer members = {0};
    buffer_format(&members,
                  ",\"device\":%d,\"call\":\"%s\",\"duration_ns\":%" PRIu64 ",\"code\":%" PRId64,
                  device, with_context ? "create_context" : "set_device", duration_ns, code);
    session_resume();
    loads_journal_other("device_open", (struct instant){now.wall_ns - duration_ns, began_ns},
                        &members);
}

void ge_prof_private_note_open(uint64_t began_ns, int32_t device, bool with_context,
                               uint64_t context, int64_t code)
{
    KEEP_ERRNO;
    once_thread.told++;
    if (device < 0)
        return;
    /* Programs set the device again on each thread, or for each request, and that opens nothing. */
    bool opens =
        code ? !device_uses_has((uint32_t)device) : device_uses_add((uint32_t)device, context);
    if (!code)
        launches_context = context;
    if (is_within_us())
        return;
    if (opens)
        journal_open_call(began_ns, device, with_context, code);
    if (!code) {
        life_cycle_note_device((uint32_t)device);
        faults_listen();
    }
}

void ge_prof_private_note_start_step(const char *name, uint64_t duration_ns)
{
    FLUSH_JOURNAL;
    struct instant now = clock_now();
    struct buffer members = {0};
    buffer_add_member(&members, "name", name);
    buffer_format(&members, ",\"duration_ns\":%" PRIu64, duration_ns);
    loads_journal_other("start_step",
                        (struct instant){now.wall_ns - duration_ns, now.raw_ns - duration_ns},
                        &members);
}

static void after_open(uint64_t began_ns, int32_t device, bool with_context, uint64_t context,
                       int64_t code)
{
    if (!is_within_us())
        ge_prof_private_turnstile_leave();
    ge_prof_private_note_open(began_ns, device, with_context, context, code);
}

static void reset(int32_t device, bool by_force)
{
    once_thread.told++;
    device_uses_reset((uint32_t)device, by_force);
    calls_note_closed_devices(false);
}

static void context_set(uint64_t context)
{
    once_thread.told++;
    launches_context = device_uses_select(context) ? context : 0;
}

static void context_destroyed(uint64_t context)
{
    once_thread.told++;
    device_uses_destroy(context);
    calls_note_closed_devices(false);
}

static struct ge_prof_private_acl_load before_load(const struct ge_prof_private_source *source)
{
    ge_prof_private_start_if_armed(true);
    return model_calls_before_acl(source);
}

/* acl.json's "defaultDevice" opens one with no call, as does a call that goes round the hooks. */
static void find_unseen_device(void)
{
    int32_t (*ask)(int32_t *) = devices_current() < 0 ? cann_acl_symbol("aclrtGetDevice") : NULL;
    int32_t device = -1;
    if (!ask || ask(&device) != 0 || device < 0)
        return;
    if (!device_uses_has((uint32_t)device))
        device_uses_add((uint32_t)device, 0);
    life_cycle_note_device((uint32_t)device);
}

static void after_load(struct ge_prof_private_acl_load load, uint32_t model_id, int64_t code)
{
    KEEP_ERRNO;
    if (load.is_programs)
        loads_note_acls_answer(load.number, model_id, code);
    else
        ge_prof_load_end(load.number, model_id, code, NULL);
    if (!code && !is_within_us()) {
        find_unseen_device();
        faults_listen();
    }
}

static void explain_load(uint64_t load, const char *text, const char *device_soc)
{
    KEEP_ERRNO;
    once_thread.told++;
    error_text_hold(text);
    loads_explain(load, text, device_soc);
}

static const char *error_text(const char *fresh)
{
    if (once_thread.calls) /* an outer hook is reading it, and will hold it */
        return fresh;
    once_thread.told++;
    return error_text_give(fresh);
}

static bool refuses_prof_finalize(void)
{
    KEEP_ERRNO;
    struct control_view view = control_view();
    bool refuses = view.owner == OWNER_SELF && view.library->traits->is_cann;
    if (refuses)
        status_warn("the program called aclprofFinalize during ge_prof's capture, and was given "
                    "100042; its own profiler cannot run until that capture ends");
    return refuses;
}

static void unloaded(uint32_t model_id, uint64_t load)
{
    KEEP_ERRNO;
    FLUSH_JOURNAL;
    once_thread.told++;
    if (load)
        loads_unload(model_id, load);
}

static void set_shape(uint64_t dataset, int64_t input, const char *word, const int64_t *dims,
                      size_t count)
{
    if (count ? gate_allows(GATE_MONITOR) : datasets_have_shapes)
        datasets_set(dataset, input, word, dims, count);
}

static uint32_t told(void)
{
    return once_thread.told;
}

static void warn_of_missing(const char *function)
{
    KEEP_ERRNO;
    status_warn("the program calls %s, which none of its libraries has", function);
}

const struct ge_prof_private_acl ge_prof_private_acl = {
    .arm = arm,
    .before_exit = life_cycle_before_exit,
    .before_init = before_init,
    .after_init = after_init,
    .note_config = error_text_note_config,
    .finalized = finalized,
    .before_open = before_open,
    .after_open = after_open,
    .reset = reset,
    .context_set = context_set,
    .context_destroyed = context_destroyed,
    .before_load = before_load,
    .after_load = after_load,
    .explain_load = explain_load,
    .wants_error_text = error_text_is_wanted,
    .error_text = error_text,
    .refuses_prof_finalize = refuses_prof_finalize,
    .note_profiler = life_cycle_note_profiler,
    .member = ge_prof_model_report_member,
    .before_unload = loads_number_of,
    .unloaded = unloaded,
    .enter = calls_enter,
    .wants_text_of = calls_wants_text,
    .failed = calls_failed,
    .leave = calls_leave,
    .launched = executions_launched,
    .set_shape = set_shape,
    .get_shapes = datasets_describe,
    .note_providers = loads_note_providers,
    .told = told,
    .warn_of_missing = warn_of_missing,
};
