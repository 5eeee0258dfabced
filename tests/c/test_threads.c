/* The public API on many threads, with the embedded collector. */
#include "calls.h"
#include "check.h"
#include "stored.h"

#include <string.h>

#define THREADS 8
#define LOADS_EACH 200

static void take_next_step(unsigned unused)
{
    static int step;
    (void)unused;
    if (step == 0)
        begin_recording();
    else if (step == 1)
        load_and_unload(1);
    else
        ge_prof_stop();
    step++;
}

static void start_load_and_stop_may_each_be_on_a_thread_of_its_own(void)
{
    for (int i = 0; i < 3; i++)
        check_on_threads(1, take_next_step);
    CHECK(!is_recording());
    CHECK_EQUAL(stored_count_loads(CAPTURES), 1);
}

static void load_many(unsigned number)
{
    for (int i = 0; i < LOADS_EACH; i++)
        load_and_unload(number);
}

static void loads_on_many_threads_are_all_stored(void)
{
    begin_recording();
    check_on_threads(THREADS, load_many);
    ge_prof_deinit();
    CHECK_EQUAL(stored_count_loads(CAPTURES), THREADS * LOADS_EACH);
    CHECK_EQUAL(count_dropped(), 0);
}

static void deinit_among_busy_threads_leaves_whole_captures(void)
{
    restart_among_busy_threads();
    CHECK_EQUAL(stored_count_paths(CAPTURES "/host/end_info"), 10);
    CHECK(stored_count_loads(CAPTURES) >= 10);
}

static void load_or_start(unsigned number)
{
    if (number == 0)
        begin_recording();
    for (unsigned i = 0; i < LOADS_EACH; i++)
        ge_prof_model_report_load(number * LOADS_EACH + i, "det");
}

static void loads_that_race_with_start_are_stored_once_each(void)
{
    check_on_threads(THREADS, load_or_start);
    ge_prof_deinit();
    CHECK_EQUAL(stored_count_loads(CAPTURES), THREADS * LOADS_EACH);
}

static void ignore(ge_prof_log_level level, const char *message, void *context)
{
    (void)level, (void)message, (void)context;
}

static void control_in_any_order(unsigned number)
{
    for (unsigned i = number; i < number + 20; i++) {
        if (i % 4 == 0)
            CHECK_EQUAL(ge_prof_init_with(NULL, CONFIG_ON, NULL), GE_PROF_OK);
        else if (i % 4 == 1)
            ge_prof_stop();
        else if (i % 4 == 2)
            CHECK_EQUAL(ge_prof_start(), GE_PROF_OK);
        else
            ge_prof_deinit();
        ge_prof_device_open(number);
        load_and_unload(number);
        ge_prof_device_close(number);
    }
}

static void control_calls_may_race_with_each_other(void)
{
    ge_prof_log_set_handler(ignore, NULL);
    check_on_threads(THREADS, control_in_any_order);
    ge_prof_deinit();
    CHECK(!is_recording());
    CHECK_EQUAL(stored_count_paths("*/PROF_*/host/end_info"), stored_count_paths("*/PROF_*"));
}

static void fail_differently(unsigned unused)
{
    (void)unused;
    ge_prof_init("theirs.json");
}

static void each_thread_has_its_own_error_message(void)
{
    ge_prof_init("mine.json");
    check_on_threads(1, fail_differently);
    CHECK(strstr(ge_prof_error_message(), "mine.json"));
}

int main(void)
{
    RUN(start_load_and_stop_may_each_be_on_a_thread_of_its_own);
    RUN(loads_on_many_threads_are_all_stored);
    RUN(deinit_among_busy_threads_leaves_whole_captures);
    RUN(loads_that_race_with_start_are_stored_once_each);
    RUN(control_calls_may_race_with_each_other);
    RUN(each_thread_has_its_own_error_message);
    return check_result();
}
