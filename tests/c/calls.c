#include "calls.h"

#include "check.h"

#include <stdatomic.h>
#include <unistd.h>

#define BUSY_THREADS 8
#define RESTARTS 10

/* Relaxed, so that they order nothing that ThreadSanitizer should find unordered. */
static atomic_uint loads;
static atomic_bool done;
#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)

void begin_recording(void)
{
    CHECK_EQUAL(ge_prof_init_with(NULL, CONFIG_ON, NULL), GE_PROF_OK);
    CHECK_EQUAL(ge_prof_device_open(0), GE_PROF_OK);
}

void load_and_unload(uint32_t model_id)
{
    uint64_t load = ge_prof_load_begin("det.om", NULL, GE_PROF_NO_DEVICE);
    CHECK_EQUAL(ge_prof_load_end(load, model_id, 0, NULL), model_id);
    ge_prof_model_report_unload(model_id);
}

bool is_recording(void)
{
    ge_prof_status *status = ge_prof_status_get();
    bool recording = status->recording;
    ge_prof_status_free(status);
    return recording;
}

uint64_t count_dropped(void)
{
    ge_prof_status *status = ge_prof_status_get();
    uint64_t dropped = status->dropped;
    ge_prof_status_free(status);
    return dropped;
}

static void restart(void)
{
    for (int i = 0; i < RESTARTS; i++) {
        begin_recording();
        for (unsigned enough = PEEK(loads) + 4 * BUSY_THREADS; PEEK(loads) < enough;)
            usleep(100);
        ge_prof_deinit();
    }
    done = true;
}

static void keep_busy(unsigned number)
{
    if (number == BUSY_THREADS)
        restart();
    while (!PEEK(done)) {
        load_and_unload(number);
        ge_prof_status_free(ge_prof_status_get());
        ge_prof_models_free(ge_prof_models_get());
        atomic_fetch_add_explicit(&loads, 1, memory_order_relaxed);
        usleep(1);
    }
}

void restart_among_busy_threads(void)
{
    check_on_threads(BUSY_THREADS + 1, keep_busy);
}
