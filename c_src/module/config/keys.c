/* ge_prof/schemas/config.json says the same for editors; a test keeps the two equal. */
#include "module/config/keys.h"
#include "posix/arrays.h"

#define ON_OFF(name_) .name = {name_}, .type = VALUE_SWITCH, .words = {"on, off"}
#define RANGE(name_, low, high)                                                                    \
    .name = {name_}, .type = VALUE_INTEGER, .least = (low), .most = (high)

const struct config_key CONFIG_KEYS[] = {
    [KEY_SWITCH] = {.name = {"switch", "switch"},
                    .type = VALUE_SWITCH,
                    .words = {"on, off", "on, off"}},
    [KEY_OUTPUT] = {.name = {"output", "output"}, .type = VALUE_TEXT, .old_name = "result_path"},
    [KEY_TASK_TIME] = {.name = {"task_time", "task_trace"},
                       .type = VALUE_SWITCH,
                       .words = {"on, off, l0, l1, l2, l3", "on, off, l0, l1, l2"}},
    [KEY_AIC_METRICS] =
        {.name = {"aic_metrics", "aic_metrics"},
         .type = VALUE_CHOICE,
         .words = {"ArithmeticUtilization, PipeUtilization, Memory, MemoryL0, "
                   "MemoryUB, ResourceConflictRatio, L2Cache, MemoryAccess, "
                   "PipelineExecuteUtilization, PipeUtilizationExct",
                   "PipeUtilization, Memory, MemoryUB, PipeStallCycle, ScalarRatio"},
         .old_name = "ai_core_metrics"},
    [KEY_INSTR] = {ON_OFF("instr_profiling")},
    [KEY_INSTR_FREQ] = {RANGE("instr_profiling_freq", 300, 30000)},
    {ON_OFF("ascendcl")},
    {ON_OFF("runtime_api")},
    {ON_OFF("aicpu")},
    {ON_OFF("l2")},
    {ON_OFF("hccl")},
    {ON_OFF("task_tsfw")},
    {ON_OFF("task_memory")},
    {ON_OFF("msproftx")},
    {.name = {"ge_api"}, .type = VALUE_SWITCH, .words = {"off, l0, l1"}},
    {.name = {"storage_limit"}, .type = VALUE_MEGABYTES, .least = 200, .most = UINT32_MAX},
    {RANGE("sys_hardware_mem_freq", 1, 10000)},
    {RANGE("sys_io_sampling_freq", 1, 100)},
    {RANGE("dvpp_freq", 1, 100)},
    {RANGE("sys_interconnection_freq", 1, 50)},
    {RANGE("host_sys_usage_freq", 1, 50)},
    {RANGE("sys_cpu_freq", 1, 50)},
    {RANGE("sys_lp_freq", 1, 100)},
    {.name = {"optype"}, .type = VALUE_TEXT},
    {.name = {"llc_profiling"},
     .type = VALUE_CHOICE,
     .words = {"read, write"},
     .refuses_blank = true},
    {.name = {"host_sys"}, .type = VALUE_LIST, .words = {"cpu, mem, disk, network, osrt, numa"}},
    {.name = {"host_sys_usage"}, .type = VALUE_LIST, .words = {"cpu, mem"}},
    {.name = {"sys_mem_serviceflow"}, .type = VALUE_TEXT, .refuses_blank = true},
};

_Static_assert(COUNT(CONFIG_KEYS) == CONFIG_KEY_COUNT, "count the keys");
