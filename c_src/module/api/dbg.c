/* GE's names for the module's calls. */
#include "ge_prof_dbg.h"

#include "module/api/life_cycle.h"
#include "module/api/model_calls.h"
#include "module/base/log.h"
#include "module/session/control.h"
#include "posix/threads.h"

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
    return status_of(life_cycle_deinit());
}

uint32_t DbgProfReportDataProcess(uint32_t model_id, ge_prof_dbg_name given)
{
    KEEP_ERRNO;
    const char *name = given.text;
    if (name && model_calls_report_load(model_id, name))
        return GE_PROF_DBG_SUCCESS;
    return status_of(log_error(GE_PROF_ERROR_COLLECTOR, "model %u was not reported: %s", model_id,
                               name ? "the collector refused the record" : "its name is NULL"));
}

uint32_t DbgNotifySetDevice(uint32_t chip, uint32_t device)
{
    KEEP_ERRNO;
    return status_of(life_cycle_open_device((struct device){device, device, chip}));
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
