#include "capture.h"

#include "ledger.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FIRST_TICK (UINT64_C(1) << 60)
#define NS_PER_TICK 10
#define FREEING_US 200

static _Atomic enum { NO_BUFFER, STORING, FREEING } buffer;
static atomic_int reporters;
static const ledger_event *_Atomic opened;

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0750);
        *slash = '/';
    }
    mkdir(path, 0750);
}

/* Saves `text` as `name` in the capture's folder. */
static void save(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", capture_path(), name);
    *strrchr(path, '/') = '\0';
    make_folders(path);
    path[strlen(path)] = '/';
    FILE *file = fopen(path, "we");
    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

void capture_open(const char *output)
{
    char suffix[17], stamp[16], *folder;
    struct timespec now;
    struct tm local;
    usleep(1000); /* the real init takes 80 ms, so no two names share their time */
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", localtime_r(&now.tv_sec, &local));
    snprintf(suffix, sizeof suffix, "%08d", getpid());
    unsigned seed = (unsigned)now.tv_nsec + (unsigned)getpid();
    for (int i = NAMES_FOLDERS_BY_PID ? 8 : 0; i < 16; i++)
        suffix[i] = (char)('A' + rand_r(&seed) % 18);
    suffix[16] = '\0';
    if (asprintf(&folder, "%s/PROF_000001_%s%03ld_%s", *output ? output : ".", stamp,
                 now.tv_nsec / 1000000, suffix) < 0)
        abort();
    opened = ledger_note("capture opened", 0, 0, folder, strlen(folder));
    free(folder);
}

char *capture_path(void)
{
    const ledger_event *event = opened;
    return (char *)(event ? event->data : "");
}

/* A channel that another process has is not tried again, and the start succeeds all the same. */
void capture_start(uint32_t device)
{
    char text[64];
    snprintf(text, sizeof text, "{\"jobInfo\":\"NA\",\"pid\":\"%d\"}", getpid());
    save("host/info.json", text);
    snprintf(text, sizeof text, "device_%u/info.json.%u", device, device);
    save(text, "{}");
    snprintf(text, sizeof text, "device_%u/data/stars_soc.data.%u.slice_0", device, device);
    if (!ledger_knob_value(KNOB_DEVICE_BUSY))
        save(text, "task records");
    buffer = STORING;
}

void capture_close(const front_calls *front)
{
    if (buffer == STORING)
        save("host/end_info", "{}");
    buffer = FREEING;
    if (reporters)
        ledger_violation("finalize freed the buffer under a report in flight");
    usleep(FREEING_US);
    ledger_note("finalizing", 0, 0, NULL, 0);
    while (ledger_knob_value(KNOB_HOLD_FINALIZE))
        usleep(FREEING_US);
    buffer = NO_BUFFER;
    front->send(NULL, MSPROF_COMMAND_FINALIZE, 0, NO_DEVICE);
    ledger_note("capture closed", 0, 0, NULL, 0);
}

int32_t capture_store(const char *kind, uint32_t aging, const void *record, uint32_t length)
{
    reporters++;
    int state = buffer;
    if (state == FREEING)
        ledger_violation("a report arrived while finalize was freeing the buffer");
    if (state == STORING) {
        ledger_note(kind, aging, 0, record, length);
        int delay = ledger_knob_value(KNOB_REPORT_DELAY_US);
        if (delay)
            usleep(delay);
    }
    reporters--;
    return state == STORING ? MSPROF_OK : MSPROF_NOT_STARTED;
}

uint64_t capture_polynomial(const char *text, size_t length, uint64_t factor)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum = sum * factor + (uint64_t)text[i];
    return sum;
}

uint64_t capture_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

uint64_t capture_ticks(void)
{
    return FIRST_TICK + capture_nanoseconds() / NS_PER_TICK;
}
