/* The core's part of ge_prof.h, and GE's names for it. */
#include "core/base/clocks.h"
#include "core/capture.h"
#include "core/control.h"
#include "core/gate.h"
#include "core/log.h"
#include "core/models.h"
#include "core/session.h"
#include "core/status.h"
#include "ge_prof_dbg.h"

#include <stdlib.h>

const char *ge_prof_version(void)
{
    return GE_PROF_VERSION;
}

ge_prof_result ge_prof_init_with(const char *path, const char *text, const char *options)
{
    IN_SESSION;
    if (session_is_initialised()) {
        log_warning(
            "ge_prof is initialised already, so this init changes nothing; call deinit first");
        return GE_PROF_OK;
    }
    const char *from_environment = getenv("GE_PROF_CONFIG");
    if (!path && !text && from_environment && *from_environment)
        path = from_environment;
    return session_init(path, text, options, BY_PROGRAM);
}

ge_prof_result ge_prof_init(const char *path)
{
    return ge_prof_init_with(path, NULL, NULL);
}

static ge_prof_result deinit(void)
{
    IN_SESSION;
    return session_deinit();
}

void ge_prof_deinit(void)
{
    deinit();
}

ge_prof_result ge_prof_start(void)
{
    IN_SESSION;
    capture_hold_cann_back(false);
    return session_config()
               ? session_start(BY_PROGRAM)
               : session_init(NULL, "{\"profiler\":{\"switch\":\"on\"}}", NULL, BY_PROGRAM);
}

void ge_prof_stop(void)
{
    IN_SESSION;
    session_stop();
}

static ge_prof_result open_device(struct device device)
{
    IN_SESSION;
    return session_open_device(device);
}

ge_prof_result ge_prof_device_open(uint32_t device)
{
    KEEP_ERRNO;
    /* Servers say this for each request, which must not wait for a start or a stop. */
    if (!gate_allows(GATE_FORKED) && devices_select(device))
        return GE_PROF_OK;
    return open_device(devices_translate(device));
}

void ge_prof_device_close(uint32_t device)
{
    devices_remove(device);
}

static bool put_and_send(uint32_t model_id, const char *name)
{
    uint64_t now = clock_raw_ns();
    session_resume();
    return models_put((struct model){model_id, gate_this_thread()->tid, name, now, now}) &&
           models_send(model_id);
}

static bool report_load(uint32_t model_id, const char *name)
{
    KEEP_ERRNO;
    return ASK(report_load, put_and_send(model_id, name), model_id, name);
}

void ge_prof_model_report_load(uint32_t model_id, const char *name)
{
    report_load(model_id, name);
}

void ge_prof_model_report_unload(uint32_t model_id)
{
    ASK(report_unload, models_remove(model_id), model_id);
}

bool ge_prof_enabled(void)
{
    session_resume();
    return gate_allows(GATE_TASK_TIME);
}

ge_prof_status *ge_prof_status_get(void)
{
    static const char *const owners[] = {[OWNER_SELF] = "self", [OWNER_OTHER] = "other"};
    KEEP_ERRNO;
    session_resume();
    if (lock_take_within(&session_lock, 0)) { /* a health check must not wait for a stop */
        capture_find_folder();
        lock_release(&session_lock);
    }
    log_deliver();
    struct control_view view = control_view();
    ge_prof_status *status = malloc(sizeof *status);
    if (status)
        *status = (ge_prof_status){
            .recording = view.recording,
            .collector = view.library ? view.library->traits->name : NULL,
            .owner = owners[view.owner],
            .output = status_copy(STATUS_OUTPUT),
            .journal = status_copy(STATUS_JOURNAL),
            .reason = status_copy_reason(view.recording),
            .dropped = status_all_dropped(),
            .failed_loads = status_failed_loads(),
        };
    return status;
}

void ge_prof_status_free(ge_prof_status *status)
{
    if (!status)
        return;
    free((char *)status->output);
    free((char *)status->journal);
    free((char *)status->reason);
    free(status);
}

static uint32_t status_of(ge_prof_result result)
{
    return result == GE_PROF_OK ? GE_PROF_DBG_SUCCESS : GE_PROF_DBG_FAILED;
}

uint32_t DbgProfInit(const char *config_path)
{
    return status_of(ge_prof_init(config_path));
}

uint32_t DbgProfDeInit(void)
{
    return status_of(deinit());
}

uint32_t DbgProfReportDataProcess(uint32_t model_id, ge_prof_dbg_name name)
{
    KEEP_ERRNO;
    if (name.text && report_load(model_id, name.text))
        return GE_PROF_DBG_SUCCESS;
    return status_of(
        log_error(GE_PROF_ERROR_COLLECTOR, "model %u was not reported: %s", model_id,
                  name.text ? "the collector refused the record" : "its name is NULL"));
}

uint32_t DbgNotifySetDevice(uint32_t chip, uint32_t device)
{
    KEEP_ERRNO;
    return status_of(open_device((struct device){device, device, chip}));
}

bool DbgGetprofEnable(void)
{
    return ge_prof_enabled();
}

void SetMsprofEnable(bool is_enabled)
{
    KEEP_ERRNO;
    control_set_task_time(is_enabled);
}

int32_t MsprofCtrlHandleFunc(uint32_t control, void *data, uint32_t length)
{
    return control_command(NULL, control, data, length) ? GE_PROF_DBG_SUCCESS : GE_PROF_DBG_FAILED;
}
