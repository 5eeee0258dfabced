/* The module among threads, on the stand-in that $STANDIN names. */
#include "calls.h"
#include "check.h"
#include "msprof_abi.h"
#include "standins/ledger.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS 4
#define LOADS_EACH 100
#define CALL(name, ...) ((name##Fn *)dlsym(dlopen("libprofapi.so", RTLD_NOW), #name))(__VA_ARGS__)

static void open_anothers_capture(void)
{
    char config[] = "{\"switch\": \"on\", \"output\": \"theirs\"}";
    CHECK_EQUAL(CALL(MsprofInit, MSPROF_INIT_ACL_JSON, config, strlen(config)), MSPROF_OK);
    CHECK_EQUAL(CALL(MsprofNotifySetDevice, 0, 0, true), MSPROF_OK);
}

static void finish_replays(void)
{
    ledger_set_knob(KNOB_HOLD_REPLAY, 0);
    while (ledger_count("replay ended") < ledger_count("replay begun"))
        usleep(100);
}

static void deinit_among_busy_threads_lets_no_report_meet_finalize(void)
{
    ledger_set_knob(KNOB_REPORT_DELAY_US, 200);
    restart_among_busy_threads();
    CHECK_EQUAL(ledger_count("capture closed"), 10);
    CHECK(ledger_count("additional") >= 10);
}

static void the_shortest_commands_are_not_read_past_their_end(void)
{
    ledger_set_knob(KNOB_COMMAND_LENGTH, 284);
    begin_recording();
    load_and_unload(1);
    ge_prof_deinit();
    CHECK_EQUAL(ledger_count("additional"), 1);
}

static void a_failed_init_leaks_nothing_and_can_be_repeated(void)
{
    ledger_set_knob(KNOB_INIT_RESULT, MSPROF_FAILED);
    CHECK_EQUAL(ge_prof_init_with(NULL, CONFIG_ON, NULL), GE_PROF_ERROR_COLLECTOR);
    ledger_set_knob(KNOB_INIT_RESULT, MSPROF_OK);
    begin_recording();
    CHECK(ge_prof_enabled());
    ge_prof_deinit();
}

static void load_across_the_replay(unsigned number)
{
    for (unsigned i = 0; i < LOADS_EACH; i++) {
        if (i == LOADS_EACH / 2)
            ledger_set_knob(KNOB_HOLD_REPLAY, 0);
        ge_prof_model_report_load(number * LOADS_EACH + i, "det");
        usleep(10);
    }
}

static void loads_that_race_with_a_replayed_start_are_reported_once_each(void)
{
    open_anothers_capture();
    ledger_set_knob(KNOB_HOLD_REPLAY, 1);
    CHECK_EQUAL(ge_prof_init_with(NULL, CONFIG_ON, NULL), GE_PROF_OK);
    check_on_threads(THREADS, load_across_the_replay);
    finish_replays();
    CHECK(ge_prof_enabled());
    CHECK_EQUAL(ledger_count("additional"), THREADS * LOADS_EACH);
    ge_prof_deinit();
}

static void a_replayed_start_may_race_with_init_and_deinit(void)
{
    ge_prof_model_report_load(1, "det");
    open_anothers_capture();
    for (int i = 0; i < 50; i++) {
        CHECK_EQUAL(ge_prof_init_with(NULL, CONFIG_ON, NULL), GE_PROF_OK);
        load_and_unload(2);
        ge_prof_deinit();
    }
    finish_replays();
    CHECK_EQUAL(ledger_count("MsprofFinalize"), 0);
}

static void finalize_or_load(unsigned number)
{
    if (number == 0) {
        while (ledger_count("additional") < LOADS_EACH)
            usleep(100);
        CALL(MsprofFinalize);
    }
    while (!ledger_count("capture closed"))
        load_and_unload(number);
}

static void anothers_finalize_among_busy_threads_meets_no_report(void)
{
    ledger_set_knob(KNOB_REPORT_DELAY_US, 200);
    begin_recording();
    check_on_threads(THREADS, finalize_or_load);
    ge_prof_deinit();
    CHECK_EQUAL(ledger_count("MsprofFinalize"), 1);
}

int main(void)
{
    RUN(deinit_among_busy_threads_lets_no_report_meet_finalize);
    RUN(anothers_finalize_among_busy_threads_meets_no_report);
    RUN(the_shortest_commands_are_not_read_past_their_end);
    RUN(a_failed_init_leaks_nothing_and_can_be_repeated);
    const char *standin = getenv("STANDIN");
    if (standin && strcmp(standin, "full") == 0) {
        RUN(loads_that_race_with_a_replayed_start_are_reported_once_each);
        RUN(a_replayed_start_may_race_with_init_and_deinit);
    }
    return check_result();
}
