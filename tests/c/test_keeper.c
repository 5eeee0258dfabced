/* The `watch` option in a C program: the keeper among threads, flips and requests. */
#include "calls.h"
#include "check.h"
#include "stored.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_bool done;

static void save(const char *path, const char *format, const char *word)
{
    FILE *file = fopen("new", "w");
    CHECK(file && fprintf(file, format, word) > 0 && fclose(file) == 0 && rename("new", path) == 0);
}

static void set_switch(const char *position)
{
    save("acl.json",
         "{\"profiler\": {\"switch\": \"%s\", \"output\": \"prof\"}, \"ge_prof\": {\"watch\": "
         "true}}",
         position);
}

static void wait_for_closed_captures(size_t count)
{
    while (stored_count_paths(CAPTURES "/host/end_info") < count || is_recording())
        usleep(1000);
}

static void steer_or_work(unsigned number)
{
    if (number == 0) {
        set_switch("on");
        while (!is_recording())
            usleep(1000);
        set_switch("off");
        wait_for_closed_captures(1);
        save("prof/ge_prof_request.json",
             "{\"id\": \"%s\", \"seconds\": 0.05, \"deadline_ns\": 9e18}", "first");
        wait_for_closed_captures(2);
        done = true;
    }
    for (; !done; usleep(500)) {
        ge_prof_device_open(0);
        ge_prof_mark(NULL, "request");
        load_and_unload(number);
        count_dropped();
    }
}

static void it_follows_the_switch_and_a_request_among_busy_threads(void)
{
    set_switch("off");
    CHECK_EQUAL(ge_prof_init("acl.json"), GE_PROF_OK);
    check_on_threads(4, steer_or_work);
    ge_prof_deinit();
    CHECK_EQUAL(stored_count_paths(CAPTURES), 2);
    CHECK_EQUAL(count_dropped(), 0);
}

static void init_and_deinit(unsigned number)
{
    for (int i = 0; i < 20; i++) {
        CHECK_EQUAL(ge_prof_init("acl.json"), GE_PROF_OK);
        load_and_unload(number);
        ge_prof_deinit();
    }
}

static void inits_and_deinits_may_race(void)
{
    set_switch("on");
    check_on_threads(4, init_and_deinit);
    CHECK_EQUAL(stored_count_paths(CAPTURES "/host/end_info"), stored_count_paths(CAPTURES));
}

int main(void)
{
    RUN(it_follows_the_switch_and_a_request_among_busy_threads);
    RUN(inits_and_deinits_may_race);
    return check_result();
}
