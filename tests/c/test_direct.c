/* The direct collector among threads, on the stand-in machine. */
#include "calls.h"
#include "check.h"
#include "msprof_abi.h"
#include "standins/machine/machine.h"
#include "stored.h"

#include <glob.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIRECT                                                                                     \
    "{\"profiler\": {\"switch\": \"on\", \"output\": \"prof\"},"                                   \
    " \"ge_prof\": {\"collector\": \"direct\"}}"
#define STREAM ((void *)0x101)
enum { TASKS = 5000, ROUNDS = 15, LOG_SIZE = 64 };

static atomic_bool done;

static int init(void)
{
    return ge_prof_init_with(NULL, DIRECT, NULL);
}

static void check_nothing_is_left(void)
{
    CHECK_EQUAL(machine_channels(), 0);
    CHECK_EQUAL(machine_callbacks(), 0);
}

static size_t count_task_logs(void)
{
    glob_t found;
    size_t bytes = 0;
    CHECK_EQUAL(glob(CAPTURES "/device_*/data/stars_soc.*[0-9]", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat file;
        CHECK_EQUAL(stat(found.gl_pathv[i], &file), 0);
        bytes += (size_t)file.st_size;
    }
    globfree(&found);
    return bytes / LOG_SIZE;
}

static void open_run_and_close(unsigned device)
{
    for (int i = 0; i < 4; i++) {
        machine_open_device(device, true);
        machine_run_tasks(device, TASKS / 4, true);
        machine_open_device(device, false);
    }
}

static void two_devices_on_two_threads_lose_nothing(void)
{
    CHECK_EQUAL(init(), GE_PROF_OK);
    check_on_threads(2, open_run_and_close);
    ge_prof_deinit();
    check_nothing_is_left();
    CHECK_EQUAL(count_task_logs(), 2 * 2 * TASKS);
    CHECK_EQUAL(count_dropped(), 0);
}

static void restart_or_work(unsigned number)
{
    for (int round = 0; number == 0 && round < ROUNDS; round++) {
        CHECK_EQUAL(init(), GE_PROF_OK);
        usleep(2000);
        if (round % 3 == 0) {
            machine_command(round % 2 ? MSPROF_COMMAND_INIT : MSPROF_COMMAND_START);
            machine_command(MSPROF_COMMAND_FINALIZE);
        }
        ge_prof_deinit();
    }
    if (number == 0)
        done = true;
    for (bool open = true; !done; open = !open, usleep(200)) {
        if (number == 1)
            machine_open_device(1, open);
        machine_run_tasks(number % 2, 10, true);
        ge_prof_range_end(ge_prof_stream_range_start(NULL, "infer", STREAM));
        load_and_unload(number);
    }
}

static void restarts_and_withdrawals_among_busy_threads(void)
{
    machine_open_device(0, true);
    check_on_threads(4, restart_or_work);
    check_nothing_is_left();
    CHECK_EQUAL(stored_count_paths(CAPTURES), ROUNDS);
}

static void a_failure_at_any_call_leaks_nothing(void)
{
    machine_open_device(0, true);
    int nth = 0;
    do {
        machine_fail_nth(++nth);
        init();
        ge_prof_deinit();
        check_nothing_is_left();
    } while (machine_failed());
    CHECK(nth > 20);
}

int main(void)
{
    RUN(two_devices_on_two_threads_lose_nothing);
    RUN(restarts_and_withdrawals_among_busy_threads);
    RUN(a_failure_at_any_call_leaks_nothing);
    return check_result();
}
