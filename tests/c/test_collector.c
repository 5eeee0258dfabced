/* The embedded collector, called directly through the libprofapi ABI. */
#include "check.h"
#include "msprof_abi.h"
#include "stored.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 4
#define RECORDS_EACH 1500 /* few enough for the ring, were the writer never to run */
#define CAPTURES "prof/PROF_*"
#define FIND(name) (name = (name##Fn *)dlsym(library, #name), CHECK(name))

static MsprofInitFn *MsprofInit;
static MsprofFinalizeFn *MsprofFinalize;
static MsprofRegisterCallbackFn *MsprofRegisterCallback;
static MsprofReportApiFn *MsprofReportApi;
static MsprofReportAdditionalInfoFn *MsprofReportAdditionalInfo;
static MsprofGetHashIdFn *MsprofGetHashId;
static MsprofRegTypeInfoFn *MsprofRegTypeInfo;
static MsprofSysCycleTimeFn *MsprofSysCycleTime;

static char heard[16];
static atomic_uint accepted;

static int32_t hear(uint32_t control, void *data, uint32_t length)
{
    CHECK_EQUAL(control, MSPROF_CONTROL_SWITCH);
    CHECK_EQUAL(length, 5424);
    heard[strlen(heard)] = (char)('0' + ((MsprofCommandHandle *)data)->type);
    return 0;
}

static void open_capture(void)
{
    void *library = dlopen("libge_prof_collector.so", RTLD_NOW);
    CHECK(library);
    FIND(MsprofInit);
    FIND(MsprofFinalize);
    FIND(MsprofRegisterCallback);
    FIND(MsprofReportApi);
    FIND(MsprofReportAdditionalInfo);
    FIND(MsprofGetHashId);
    FIND(MsprofRegTypeInfo);
    FIND(MsprofSysCycleTime);

    char config[] = "{\"switch\": \"on\", \"output\": \"prof\"}";
    CHECK_EQUAL(MsprofRegisterCallback(MSPROF_MODULE_GE, hear), MSPROF_OK);
    CHECK_EQUAL(MsprofInit(MSPROF_INIT_ACL_JSON, config, strlen(config)), MSPROF_OK);
    CHECK_EQUAL(MsprofRegTypeInfo(MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXEOM, "model_exeom"), 0);
}

static int32_t report_span(uint64_t item)
{
    uint64_t now = MsprofSysCycleTime();
    MsprofApi span = {MSPROF_MAGIC, MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXECUTE, 1, 0, now, now, item};
    return MsprofReportApi(MSPROF_UNAGING, &span);
}

static int32_t report_load(uint32_t model_id)
{
    char name[32];
    MsprofExeomLoadInfo load = {.modelId = model_id};
    load.modelName = MsprofGetHashId(name, sprintf(name, "model_%" PRIu32, model_id % 100));
    MsprofAdditionalInfo record = {
        MSPROF_MAGIC, MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXEOM, 1, sizeof load, MsprofSysCycleTime(),
        {0}};
    memcpy(record.data, &load, sizeof load);
    return MsprofReportAdditionalInfo(MSPROF_UNAGING, &record, sizeof record);
}

static void commands_come_in_the_vendors_order(void)
{
    open_capture();
    CHECK_EQUAL(MsprofFinalize(), MSPROF_OK);
    CHECK_EQUAL(MsprofFinalize(), MSPROF_OK);
    CHECK_TEXT(heard, "0123");
    CHECK_EQUAL(report_load(1), MSPROF_NOT_STARTED);
}

static void report_own_share(unsigned number)
{
    for (unsigned i = 0; i < RECORDS_EACH; i++) {
        CHECK_EQUAL(report_span(number * RECORDS_EACH + i), MSPROF_OK);
        CHECK_EQUAL(report_load(number * RECORDS_EACH + i), MSPROF_OK);
    }
}

static void records_from_many_threads_are_each_stored_once_with_their_names(void)
{
    static unsigned char spans_seen[THREADS * RECORDS_EACH], loads_seen[THREADS * RECORDS_EACH];
    open_capture();
    check_on_threads(THREADS, report_own_share);
    MsprofFinalize();

    size_t count, size;
    MsprofApi *spans = stored_read(CAPTURES, "unaging.api_event.data", sizeof *spans, &count);
    CHECK_EQUAL(count, THREADS * RECORDS_EACH);
    MsprofAdditionalInfo *loads = stored_read(CAPTURES, STORED_LOADS, sizeof *loads, &count);
    CHECK_EQUAL(count, THREADS * RECORDS_EACH);
    char *names = stored_read(CAPTURES, "unaging.additional.hash_dic", 1, &size), line[64];
    for (size_t i = 0; i < count; i++) {
        MsprofExeomLoadInfo load;
        memcpy(&load, loads[i].data, sizeof load);
        CHECK(spans[i].itemId < count && !spans_seen[spans[i].itemId]++);
        CHECK(load.modelId < count && !loads_seen[load.modelId]++);
        sprintf(line, "%" PRIu64 ":model_%" PRIu32 "\n", load.modelName, load.modelId % 100);
        CHECK(strstr(names, line));
    }
    free(spans);
    free(loads);
    free(names);
}

static void report_or_finalize(unsigned number)
{
    static atomic_bool finalized;
    if (number == 0) {
        while (atomic_load_explicit(&accepted, memory_order_relaxed) < RECORDS_EACH)
            continue;
        MsprofFinalize();
        finalized = true;
    }
    while (!atomic_load_explicit(&finalized, memory_order_relaxed))
        if (report_load(number) == MSPROF_OK)
            atomic_fetch_add_explicit(&accepted, 1, memory_order_relaxed);
}

static void finalize_among_reporters_stores_every_record_that_it_accepted(void)
{
    open_capture();
    check_on_threads(THREADS + 1, report_or_finalize);
    CHECK_EQUAL(stored_count_loads(CAPTURES), accepted);
}

static void report_once(unsigned number)
{
    CHECK_EQUAL(report_load(number), MSPROF_OK);
}

static void short_lived_threads_do_not_use_up_the_ring(void)
{
    open_capture();
    for (int i = 0; i < 100; i++)
        check_on_threads(THREADS, report_once);
    MsprofFinalize();
    CHECK_EQUAL(stored_count_loads(CAPTURES), 100 * THREADS);
}

int main(void)
{
    RUN(commands_come_in_the_vendors_order);
    RUN(records_from_many_threads_are_each_stored_once_with_their_names);
    RUN(finalize_among_reporters_stores_every_record_that_it_accepted);
    RUN(short_lived_threads_do_not_use_up_the_ring);
    return check_result();
}
