/* Markers on many threads, with the embedded collector. */
#include "calls.h"
#include "check.h"
#include "msprof_abi.h"
#include "stored.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 8
#define EACH 10000
#define MARKERS "aging.additional.msproftx"

static size_t count_stored(const char *stream, size_t record_size)
{
    size_t count;
    free(stored_read(CAPTURES, stream, record_size, &count));
    return count;
}

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static size_t count_distinct_ids(void)
{
    size_t count, distinct = 0;
    MsprofAdditionalInfo *records = stored_read(CAPTURES, MARKERS, sizeof *records, &count);
    uint64_t *ids = calloc(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        memcpy(&ids[i], records[i].data + offsetof(MsprofMarkerInfo, markId), sizeof *ids);
    qsort(ids, count, sizeof *ids, by_value);
    for (size_t i = 0; i < count; i++)
        distinct += i == 0 || ids[i] != ids[i - 1];
    free(ids);
    free(records);
    return distinct;
}

/* One mark, one execution, and a range that another thread is likely to end. */
static void serve_request(void)
{
    static _Atomic uint64_t handed_over;
    ge_prof_span span = ge_prof_execute_begin();
    ge_prof_mark(ge_prof_domain_get("net"), "x");
    ge_prof_range_end(atomic_exchange(&handed_over, ge_prof_range_start(NULL, "y")));
    ge_prof_execute_end(span, 1);
}

static void serve_many(unsigned unused)
{
    (void)unused;
    for (int i = 0; i < EACH; i++)
        serve_request();
}

static void several_laps_of_the_ring_from_many_threads_lose_nothing(void)
{
    begin_recording();
    check_on_threads(THREADS, serve_many);
    ge_prof_deinit();
    CHECK_EQUAL(count_distinct_ids(), 2 * THREADS * EACH - 1);
    CHECK_EQUAL(count_stored("aging.api_event.data", sizeof(MsprofApi)), THREADS * EACH);
    CHECK_EQUAL(count_dropped(), 0);
}

static atomic_bool finished;
static atomic_size_t recorded;

static void restart_or_record(unsigned number)
{
    char long_text[400] = {0}; /* three records */
    memset(long_text, '.', sizeof long_text - 1);
    while (number && !finished) {
        bool is_long = number % 2;
        if (ge_prof_range_end(ge_prof_range_start(NULL, is_long ? long_text : "x")))
            recorded += is_long ? 3 : 1;
        sched_yield();
    }
    for (int i = 0; !number && i < 10; i++) {
        size_t before = recorded;
        begin_recording();
        while (recorded < before + 100)
            sched_yield();
        ge_prof_deinit();
    }
    finished = true;
}

static void a_stop_among_busy_threads_stores_exactly_what_was_said_to_be_recorded(void)
{
    check_on_threads(THREADS, restart_or_record);
    CHECK_EQUAL(count_stored(MARKERS, sizeof(MsprofAdditionalInfo)), recorded);
    CHECK_EQUAL(count_dropped(), 0);
}

static void the_next_capture_rescues_a_killed_processes_records(void)
{
    pid_t child = fork();
    if (child == 0) {
        begin_recording();
        for (int i = 0; i < EACH; i++)
            ge_prof_mark(NULL, "x");
        raise(SIGKILL);
    }
    waitpid(child, NULL, 0);
    begin_recording();
    ge_prof_deinit();
    /* A test that runs beside this one may have got to the ring first, and still be at work. */
    while (stored_count_paths(CAPTURES "/host/data/" MARKERS ".slice_0.done") == 0)
        sched_yield();
    CHECK_EQUAL(count_stored(MARKERS, sizeof(MsprofAdditionalInfo)), EACH);
    CHECK_EQUAL(count_distinct_ids(), EACH);
}

static void the_macros_evaluate_nothing_while_off_and_errno_is_kept(void)
{
    const char *text = "xy";
    ge_prof_mark(NULL, text++);
    CHECK_EQUAL(ge_prof_range_start(NULL, text++), 0);
    CHECK_TEXT(text, "xy");
    begin_recording();
    errno = EDOM;
    serve_many(0);
    ge_prof_mark(NULL, NULL);
    CHECK_EQUAL(errno, EDOM);
    ge_prof_deinit();
}

int main(void)
{
    RUN(several_laps_of_the_ring_from_many_threads_lose_nothing);
    RUN(a_stop_among_busy_threads_stores_exactly_what_was_said_to_be_recorded);
    RUN(the_next_capture_rescues_a_killed_processes_records);
    RUN(the_macros_evaluate_nothing_while_off_and_errno_is_kept);
    return check_result();
}
