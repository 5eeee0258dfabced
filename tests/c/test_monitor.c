/* The monitor in a C program: exact counts among threads, the keeper, forks and exits. */
#include "calls.h"
#include "check.h"
#include "stored.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOTALS "prof/*.totals.json"
enum { THREADS = 4, EACH = 2000, MODEL = 7 };

static void start(const char *position)
{
    FILE *file = fopen("acl.json", "w");
    const char *form = "{\"profiler\": {\"switch\": \"%s\", \"output\": \"prof\"}, "
                       "\"ge_prof\": {\"monitor\": true}}";
    CHECK(file && fprintf(file, form, position) > 0 && fclose(file) == 0);
    CHECK_EQUAL(ge_prof_init("acl.json"), GE_PROF_OK);
}

/* How many processes' totals hold that text. */
static size_t totals_with(const char *text)
{
    static char content[1 << 16];
    glob_t paths = {0};
    size_t found = 0;
    glob(TOTALS, 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        FILE *file = fopen(paths.gl_pathv[i], "r");
        CHECK(file);
        content[fread(content, 1, sizeof content - 1, file)] = '\0';
        fclose(file);
        found += strstr(content, text) != NULL;
    }
    globfree(&paths);
    return found;
}

static void serve(unsigned number)
{
    for (int i = 0; i < EACH; i++) {
        uint64_t request = ge_prof_request_begin("POST /infer", NULL);
        uint64_t range = ge_prof_range_start(NULL, "decode");
        ge_prof_range_end(range);
        ge_prof_span span = ge_prof_execute_begin_with(MODEL, "3x512");
        ge_prof_execute_end_with(span, MODEL, i % 10 == 0, NULL);
        ge_prof_request_end(request, 0, i % 4 ? NULL : "refused");
        if (i % 500 == 0)
            load_and_unload(100 + number);
    }
}

static void count_exactly(const char *position)
{
    start(position);
    check_on_threads(THREADS, serve);
    ge_prof_deinit();
    CHECK_EQUAL(totals_with("\"POST /infer\",\"count\":8000,\"failed\":2000,"), 1);
    CHECK_EQUAL(totals_with("\"7\",\"count\":8000,\"failed\":800,"), 1);
    CHECK_EQUAL(totals_with("\"running\":[]"), 1);
}

static void counts_are_exact_with_no_capture(void)
{
    count_exactly("off");
}

static void counts_are_exact_beside_a_capture(void)
{
    count_exactly("on");
}

static void serve_or_restart(unsigned number)
{
    for (int i = 0; number == 0 && i < 10; i++) {
        ge_prof_deinit();
        CHECK_EQUAL(ge_prof_init("acl.json"), GE_PROF_OK);
    }
    serve(number);
}

static void requests_may_straddle_a_deinit(void)
{
    start("off");
    check_on_threads(THREADS, serve_or_restart);
    ge_prof_deinit();
    CHECK_EQUAL(totals_with("\"closed\":true"), 11);
}

static void a_request_shows_while_it_lasts_and_ends_once(void)
{
    start("off");
    uint64_t request = ge_prof_request_begin("POST /tts", "r977");
    CHECK_EQUAL(ge_prof_request_adopt(0), request);
    while (!totals_with("\"result\":\"unfinished\",\"series\":0,\"name\":\"POST /tts\""))
        usleep(1000);
    ge_prof_request_end(request, 0, NULL);
    ge_prof_request_end(request, 0, "ended twice");
    ge_prof_deinit();
    CHECK_EQUAL(totals_with("\"POST /tts\",\"count\":1,\"failed\":0,"), 1);
}

static void an_exit_with_no_deinit_loses_no_count(void)
{
    pid_t child = fork();
    if (child == 0) {
        start("off");
        serve(0);
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK_EQUAL(totals_with("\"POST /infer\",\"count\":2000,"), 1);
}

int main(void)
{
    RUN(counts_are_exact_with_no_capture);
    RUN(counts_are_exact_beside_a_capture);
    RUN(requests_may_straddle_a_deinit);
    RUN(a_request_shows_while_it_lasts_and_ends_once);
    RUN(an_exit_with_no_deinit_loses_no_count);
    return check_result();
}
