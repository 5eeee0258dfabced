/* The public API on one thread, with the embedded collector. */
#include "calls.h"
#include "check.h"
#include "ge_prof_dbg.h"
#include "stored.h"

#include <errno.h>
#include <string.h>

#define CHECK_KEEPS_ERRNO(call)                                                                    \
    do {                                                                                           \
        errno = EDOM;                                                                              \
        call;                                                                                      \
        check_equal(errno, EDOM, "errno after " #call, __FILE__, __LINE__);                        \
    } while (0)

static void a_capture_runs_from_init_to_deinit(void)
{
    CHECK_EQUAL(ge_prof_init_with(NULL, CONFIG_ON, NULL), GE_PROF_OK);
    ge_prof_status *status = ge_prof_status_get();
    CHECK(status->recording && ge_prof_enabled());
    CHECK_TEXT(status->collector, "embedded");
    CHECK_TEXT(status->owner, "self");
    CHECK_EQUAL(stored_count_paths(status->journal), 1);
    load_and_unload(7);
    ge_prof_deinit();
    CHECK(!is_recording() && !ge_prof_enabled());
    CHECK_EQUAL(stored_count_loads(status->output), 1);
    ge_prof_status_free(status);
}

static void every_call_is_harmless_before_init(void)
{
    ge_prof_stop();
    ge_prof_deinit();
    ge_prof_device_close(3);
    ge_prof_model_report_unload(3);
    ge_prof_status_free(NULL);
    ge_prof_models_free(NULL);
    load_and_unload(1);
    CHECK_EQUAL(ge_prof_load_end(12345, 1, 0, NULL), GE_PROF_NO_MODEL_ID);
    CHECK_TEXT(ge_prof_error_message(), "");
    CHECK(!is_recording());
    CHECK_EQUAL(stored_count_paths("*"), 0);
}

static void a_failed_init_leaves_nothing_and_can_be_repeated(void)
{
    CHECK_EQUAL(ge_prof_init("absent.json"), GE_PROF_ERROR_CONFIG);
    CHECK(strstr(ge_prof_error_message(), "absent.json"));
    CHECK_EQUAL(ge_prof_init_with(NULL, "{\"profiler\": ", NULL), GE_PROF_ERROR_CONFIG);
    CHECK_EQUAL(ge_prof_init_with(NULL, CONFIG_ON, "{\"collector\": \"cann\"}"),
                GE_PROF_ERROR_COLLECTOR);
    CHECK_EQUAL(stored_count_paths("*"), 0);
    begin_recording();
    CHECK(is_recording());
    ge_prof_deinit();
}

static void the_model_table_has_loaded_and_loading_models_oldest_first(void)
{
    ge_prof_model_report_load(5, "cls");
    uint64_t failing = ge_prof_load_begin("bad.om", NULL, 0);
    uint64_t load = ge_prof_load_begin("models/det.om", NULL, 2);
    CHECK_EQUAL(ge_prof_load_end(failing, 6, 145000, NULL), GE_PROF_NO_MODEL_ID);

    ge_prof_model **models = ge_prof_models_get();
    CHECK(models[0] && models[1] && !models[2]);
    CHECK_TEXT(models[0]->name, "cls");
    CHECK_EQUAL(models[0]->duration_ns, -1);
    CHECK_TEXT(models[1]->name, "det");
    CHECK(models[1]->loading && models[1]->note && models[1]->path[0] == '/');
    CHECK_EQUAL(models[1]->device, 2);
    ge_prof_models_free(models);
    CHECK_EQUAL(ge_prof_load_end(load, GE_PROF_NO_MODEL_ID, 0, NULL), 0xF0000000);
}

static void unreadable_model_memory_is_harmless(void)
{
    begin_recording();
    uint64_t load = ge_prof_load_begin_memory((void *)4096, 1 << 20, NULL, GE_PROF_NO_DEVICE);
    CHECK_EQUAL(ge_prof_load_end(load, 1, 0, NULL), 1);
    ge_prof_deinit();
}

static void a_hundred_cycles_give_a_hundred_whole_captures_and_no_growth(void)
{
    ge_prof_model_report_load(1, "det");
    begin_recording();
    ge_prof_stop();
    size_t descriptors = stored_count_paths("/proc/self/fd/*");
    for (int i = 1; i < 100; i++) {
        CHECK_EQUAL(ge_prof_start(), GE_PROF_OK);
        ge_prof_stop();
    }
    CHECK_EQUAL(stored_count_paths("/proc/self/fd/*"), descriptors);
    ge_prof_deinit();
    CHECK_EQUAL(stored_count_paths(CAPTURES "/host/end_info"), 100);
    CHECK_EQUAL(stored_count_loads(CAPTURES), 100);
}

static void spoil_errno(ge_prof_log_level level, const char *message, void *calls)
{
    CHECK((level == GE_PROF_LOG_INFO || level == GE_PROF_LOG_WARNING) && *message);
    ++*(int *)calls;
    errno = EIO;
}

static void no_call_changes_errno(void)
{
    int messages = 0;
    uint64_t load;
    CHECK_KEEPS_ERRNO(ge_prof_log_set_handler(spoil_errno, &messages));
    CHECK_KEEPS_ERRNO(ge_prof_init("absent.json"));
    CHECK_KEEPS_ERRNO(DbgProfInit("absent.json"));
    CHECK_KEEPS_ERRNO(ge_prof_error_message());
    CHECK_KEEPS_ERRNO(ge_prof_init_with(NULL, CONFIG_ON, NULL));
    CHECK_KEEPS_ERRNO(ge_prof_init(NULL));
    CHECK_KEEPS_ERRNO(ge_prof_device_open(0));
    CHECK_KEEPS_ERRNO(DbgNotifySetDevice(0, 1));
    CHECK_KEEPS_ERRNO(load = ge_prof_load_begin("absent.om", NULL, 0));
    CHECK_KEEPS_ERRNO(ge_prof_load_end(load, 1, 0, NULL));
    CHECK_KEEPS_ERRNO(load = ge_prof_load_begin_memory((void *)4096, 4096, NULL, 0));
    CHECK_KEEPS_ERRNO(ge_prof_load_end(load, 0, 1, "refused"));
    CHECK_KEEPS_ERRNO(ge_prof_model_report_load(2, NULL));
    CHECK_KEEPS_ERRNO(DbgProfReportDataProcess(3, "det"));
    CHECK_KEEPS_ERRNO(MsprofCtrlHandleFunc(1, NULL, 0));
    CHECK_KEEPS_ERRNO(ge_prof_model_report_unload(2));
    CHECK_KEEPS_ERRNO(ge_prof_models_free(ge_prof_models_get()));
    CHECK_KEEPS_ERRNO(ge_prof_status_free(ge_prof_status_get()));
    CHECK_KEEPS_ERRNO(ge_prof_stop());
    CHECK_KEEPS_ERRNO(ge_prof_start());
    CHECK_KEEPS_ERRNO(ge_prof_device_close(0));
    CHECK_KEEPS_ERRNO(ge_prof_deinit());
    CHECK(messages > 0);
}

int main(void)
{
    RUN(a_capture_runs_from_init_to_deinit);
    RUN(every_call_is_harmless_before_init);
    RUN(a_failed_init_leaves_nothing_and_can_be_repeated);
    RUN(the_model_table_has_loaded_and_loading_models_oldest_first);
    RUN(unreadable_model_memory_is_harmless);
    RUN(a_hundred_cycles_give_a_hundred_whole_captures_and_no_growth);
    RUN(no_call_changes_errno);
    return check_result();
}
