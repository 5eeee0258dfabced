/* The monitor in a C program: exact counts among threads, the keeper, forks and exits. */
#include "calls.h"
#include "check.h"
#include "recorder/monitor/records.h"
#include "stored.h"

#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TOTALS "prof/*.totals"
enum { THREADS = 4, EACH = 2000, MODEL = 7 };

static void start(const char *position)
{
    FILE *file = fopen("acl.json", "w");
    const char *form = "{\"profiler\": {\"switch\": \"%s\", \"output\": \"prof\"}, "
                       "\"ge_prof\": {\"monitor\": true}}";
    CHECK(file && fprintf(file, form, position) > 0 && fclose(file) == 0);
    CHECK_EQUAL(ge_prof_init("acl.json"), GE_PROF_OK);
}

/* What all the totals in the folder say. */
struct stored {
    uint64_t count, failed; /* of one series */
    unsigned closed, died, open, pruned;
};

static void take(struct stored *sum, const RecordHead *head, const char *name)
{
    const StateRecord *state = (const void *)head;
    const CountsRecord *counts = (const void *)head;
    if (head->type == RECORD_STATE) {
        sum->closed += state->flags & STATE_IS_CLOSED;
        sum->died += state->flags == STATE_IS_EXACT;
    }
    if (head->type == RECORD_COUNTS && counts->name_size == strlen(name) &&
        memcmp(counts + 1, name, counts->name_size) == 0) {
        sum->count += counts->count;
        sum->failed += counts->failed;
    }
    sum->open += head->type == RECORD_WORK && ((const WorkRecord *)head)->flags & WORK_IS_OPEN;
    sum->pruned += head->type == RECORD_PRUNED;
}

static struct stored stored(const char *name)
{
    static char content[1 << 20];
    glob_t paths = {0};
    struct stored sum = {0};
    glob(TOTALS, 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        FILE *file = fopen(paths.gl_pathv[i], "r");
        size_t size = file ? fread(content, 1, sizeof content, file) : 0;
        for (size_t at = 0; at < size; at += ((RecordHead *)(content + at))->size)
            take(&sum, (RecordHead *)(content + at), name);
        CHECK(!file || fclose(file) == 0);
    }
    globfree(&paths);
    return sum;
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
    CHECK(stored("POST /infer").count == 8000 && stored("POST /infer").failed == 2000);
    CHECK(stored("7").count == 8000 && stored("7").failed == 800);
    CHECK_EQUAL(stored("").open, 0);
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
    CHECK_EQUAL(stored("").closed, 11);
}

static void a_request_shows_while_it_lasts_and_ends_once(void)
{
    start("off");
    uint64_t request = ge_prof_request_begin("POST /tts", "r977");
    CHECK_EQUAL(ge_prof_request_adopt(0), request);
    while (!stored("").open)
        usleep(1000);
    ge_prof_request_end(request, 0, NULL);
    ge_prof_request_end(request, 0, "ended twice");
    ge_prof_deinit();
    CHECK(stored("POST /tts").count == 1 && stored("POST /tts").failed == 0);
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
    CHECK_EQUAL(stored("POST /infer").count, 2000);
}

static void a_killed_worker_is_rescued_and_then_archived(void)
{
    pid_t child = fork();
    if (child == 0) {
        start("off");
        serve(0);
        ge_prof_request_begin("POST /infer", "guilty");
        ge_prof_range_start(NULL, "decode");
        raise(SIGKILL);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    start("off");
    while (!stored("").died) /* another test's process may be at it */
        usleep(1000);
    ge_prof_deinit();
    CHECK(stored("POST /infer").count == 2000 && stored("").open == 1);

    FILE *filler = fopen("prof/ge_prof_1_A.jsonl", "w");
    CHECK(filler && ftruncate(fileno(filler), 2000000) == 0 && fclose(filler) == 0);
    const char *limited = "{\"profiler\": {\"switch\": \"off\", \"output\": \"prof\"}}";
    CHECK_EQUAL(ge_prof_init_with(NULL, limited, "{\"folder_limit\": \"1MB\"}"), GE_PROF_OK);
    ge_prof_deinit();
    CHECK(stored("").pruned == 2 && stored("POST /infer").count == 2001 &&
          stored("POST /infer").failed == 501);
}

/* The wall clock, which this program moves. */
static _Atomic long step_s;

int clock_gettime(clockid_t clock, struct timespec *now) __attribute__((visibility("default")));
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? step_s : 0;
    return result;
}

static atomic_uint rounds;

static void serve_while_minutes_end(unsigned number)
{
    while (access("prof/done", F_OK) != 0) {
        serve(number);
        rounds++;
        step_s += 60;
        glob_t logs = {0};
        if (glob("prof/*.minutes", 0, NULL, &logs) == 0)
            mkdir("prof/done", 0700);
        globfree(&logs);
    }
}

static void minutes_end_while_threads_count(void)
{
    start("off");
    check_on_threads(THREADS, serve_while_minutes_end);
    ge_prof_deinit();
    CHECK_EQUAL(stored("POST /infer").count, rounds * EACH);
}

int main(void)
{
    RUN(counts_are_exact_with_no_capture);
    RUN(counts_are_exact_beside_a_capture);
    RUN(requests_may_straddle_a_deinit);
    RUN(a_request_shows_while_it_lasts_and_ends_once);
    RUN(an_exit_with_no_deinit_loses_no_count);
    RUN(a_killed_worker_is_rescued_and_then_archived);
    RUN(minutes_end_while_threads_count);
    return check_result();
}
