/* The C side of the markers benchmark. Each function makes `count` calls and returns the
 * nanoseconds of CPU that its thread spent on one. */
#include <dlfcn.h>
#include <ge_prof.h>
#include <msprof_abi.h>
#include <string.h>
#include <time.h>

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double time_clock(long count)
{
    struct timespec now;
    double began = cpu_ns();
    for (long i = 0; i < count; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return (cpu_ns() - began) / (double)count;
}

double time_mark(long count)
{
    double began = cpu_ns();
    for (long i = 0; i < count; i++)
        ge_prof_mark(NULL, "x");
    return (cpu_ns() - began) / (double)count;
}

/* What GE's module does for each load. */
double time_report(long count, const char *collector_path)
{
    void *collector = dlopen(collector_path, RTLD_NOW);
    MsprofGetHashIdFn *hash = dlsym(collector, "MsprofGetHashId");
    MsprofSysCycleTimeFn *clock = dlsym(collector, "MsprofSysCycleTime");
    MsprofReportAdditionalInfoFn *report = dlsym(collector, "MsprofReportAdditionalInfo");
    MsprofAdditionalInfo record = {.magicNumber = MSPROF_MAGIC,
                                   .level = MSPROF_LEVEL_MODEL,
                                   .type = MSPROF_MODEL_EXEOM,
                                   .dataLen = sizeof(MsprofExeomLoadInfo)};
    double began = cpu_ns();
    for (long i = 0; i < count; i++) {
        MsprofExeomLoadInfo load = {.modelId = (uint32_t)i, .modelName = hash("resnet50", 8)};
        memcpy(record.data, &load, sizeof load);
        record.timeStamp = clock();
        report(MSPROF_UNAGING, &record, sizeof record);
    }
    return (cpu_ns() - began) / (double)count;
}
