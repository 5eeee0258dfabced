#include "collector/capture.h"

#include "collector/drain.h"
#include "collector/faults.h"
#include "collector/ledger.h"
#include "collector/names.h"
#include "collector/rescue.h"
#include "collector/ring.h"
#include "core/base/arrays.h"
#include "core/base/clocks.h"
#include "posix/threads.h"

#include <string.h>

#define IDLE_FLUSH_NS (250 * NS_PER_MS)

/* The life-cycle lock guards this, apart from what the writer thread owns while it runs: `slices`
 * and `dropped_in_ledger`. */
static struct {
    bool open;
    atomic_bool closing;
    pthread_t writer;
    struct folder folder;
    struct ring_file ring;
    struct slices slices;
    const struct sieve *sieve;
    uint64_t dropped_in_ledger;
    char newest_path[PATH_MAX];
} capture;

static const char *describe(int error)
{
    if (error == ENOENT)
        return "it has been deleted";
    return error == EDQUOT ? "its storage_limit or the disk quota is used up" : strerror(error);
}

/* Returns how many blocks had something new. */
static unsigned write_batch(void)
{
    struct slices *slices = &capture.slices;
    uint64_t unwritten = slices->unwritten;
    slices->error = 0;
    struct drain_batch batch = drain_copy(&capture.ring, slices, capture.sieve);
    if (!batch.copied)
        return 0;
    drain_commit(&capture.ring);
    for (unsigned i = 0; i < batch.emptied_count; i++)
        ring_free_block(batch.emptied[i]);
    if (slices->error) {
        faults_count(slices->unwritten - unwritten);
        faults_report(slices->error, "cannot write to %s: %s; records are dropped and counted",
                      capture.folder.path, describe(slices->error));
    }
    names_flush();
    ring_wake_appenders();
    return batch.copied;
}

/* Runs between bursts, so that a disk that stays full is not tried in a tight loop. */
static void tidy(void)
{
    if (capture.slices.names_lost && !capture.slices.error) {
        capture.slices.names_lost = false;
        names_resend();
        names_flush();
    }
    uint64_t dropped = ledger_dropped(&capture.ring);
    if (dropped != capture.dropped_in_ledger)
        ledger_write(folder_fd(&capture.slices.folder), &capture.ring, LEDGER_OPEN);
    capture.dropped_in_ledger = dropped;
    static time_t touched; /* the writer's own */
    shared_file_touch(&capture.ring.shared, &touched);
}

static void *run_writer(void *unused)
{
    for (uint32_t ticket = ring_work_ticket(); !capture.closing; ticket = ring_work_ticket()) {
        if (write_batch() == capture.slices.batch)
            continue;
        tidy();
        ring_wait_for_work(ticket, IDLE_FLUSH_NS);
    }
    if (capture.slices.names_lost)
        names_resend();
    while (names_flush())
        write_batch();
    ring_close();
    while (write_batch()) {
    }
    return unused;
}

static void name_known_types(void)
{
    static const struct {
        uint16_t level;
        uint32_t type;
        const char *name;
    } known[] = {
        {MSPROF_LEVEL_MARKER, MSPROF_MARKER_RECORD, "msproftx"},
        {MSPROF_LEVEL_MODEL, MSPROF_MODEL_GRAPH_ID_MAP, "graph_id_map"},
        {MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXECUTE, "ModelExecute"},
        {MSPROF_LEVEL_MODEL, MSPROF_MODEL_LOAD, "ModelLoad"},
        {MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXEOM, "model_exeom"},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_BASIC_INFO, "node_basic_info"},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_TENSOR_INFO, "tensor_info"},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_CONTEXT_ID_INFO, "context_id_info"},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_LAUNCH, "launch"},
        {MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_TASK_TRACK, "task_track"},
        {MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_EXPAND_STREAM, "expand_stream_spec"},
        {MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_CAPTURE_STREAM_INFO, "capture_stream_info"},
        {MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_CAPTURE_OP_INFO, "capture_op_info"},
        {MSPROF_LEVEL_NODE, MSPROF_NODE_HCCL_OP_INFO, "hccl_op_info"},
        {MSPROF_LEVEL_COMMUNICATION, MSPROF_COMMUNICATION_CONTEXT_ID_INFO, "context_id_info"},
        {MSPROF_LEVEL_COMMUNICATION, MSPROF_COMMUNICATION_MASTER, "master"},
        {MSPROF_LEVEL_COMMUNICATION, MSPROF_COMMUNICATION_SLAVE, "slave"},
        {MSPROF_LEVEL_COMMUNICATION, MSPROF_COMMUNICATION_INFO, "hccl_info"},
    };
    for (size_t i = 0; i < COUNT(known); i++)
        if (!names_of_type(known[i].level, known[i].type))
            names_add_type(known[i].level, known[i].type, known[i].name, strlen(known[i].name));
}

static int start_writing(uint64_t storage_limit)
{
    int shm_error;
    int error = ring_file_create(&capture.ring, capture.folder.path, capture.sieve, &shm_error);
    if (error)
        return error;
    slices_open(&capture.slices, capture.ring.header, capture.folder.path, storage_limit);
    capture.closing = false;
    capture.dropped_in_ledger = 0;
    error = ledger_write(folder_fd(&capture.folder), &capture.ring, LEDGER_OPEN);
    if (!error)
        error = thread_start(&capture.writer, "ge_prof_writer", run_writer, NULL);
    if (error) {
        slices_close(&capture.slices, false);
        shared_file_delete(&capture.ring.shared);
        return error;
    }
    if (shm_error)
        faults_report(NOT_OF_DISK,
                      "/dev/shm is unusable (%s), so records wait in ordinary memory and a kill "
                      "loses the last quarter second; give it %d MB for each process",
                      strerror(shm_error), capture.sieve ? 14 : 5);
    ring_open(&capture.ring);
    name_known_types();
    names_resend();
    names_flush();
    return 0;
}

int32_t capture_open(const struct settings *settings, const struct folder_part *host,
                     const struct sieve *sieve)
{
    capture.sieve = sieve;
    rescue_orphans();
    int error = folder_create(&capture.folder, settings->output);
    if (!error) {
        error = folder_begin_part(&capture.folder, host);
        if (!error)
            error = start_writing(settings->storage_limit);
        if (error)
            folder_discard(&capture.folder);
    }
    if (error)
        return faults_fail(MSPROF_FAILED, "cannot start a capture in %s: %s", settings->output,
                           strerror(error));
    memcpy(capture.newest_path, capture.folder.path, sizeof capture.newest_path);
    capture.open = true;
    return MSPROF_OK;
}

static void stop_writing(void)
{
    capture.closing = true;
    ring_wake_writer();
    pthread_join(capture.writer, NULL);
    slices_close(&capture.slices, true);
    folder_end_part(&capture.folder, FOLDER_HOST);
    ledger_write(folder_fd(&capture.folder), &capture.ring, LEDGER_CLOSED);
    shared_file_delete(&capture.ring.shared);
    capture.open = false;
}

void capture_close(void)
{
    stop_writing();
    folder_close(&capture.folder);
}

void capture_discard(void)
{
    stop_writing();
    folder_discard(&capture.folder);
}

struct folder *capture_folder(void)
{
    return capture.open ? &capture.folder : NULL;
}

char *capture_path(void)
{
    return capture.newest_path;
}

void capture_forget(void)
{
    if (capture.open) {
        slices_forget(&capture.slices);
        shared_file_forget(&capture.ring.shared);
        folder_close(&capture.folder);
    }
    capture.open = false;
    capture.newest_path[0] = '\0';
    ring_forget();
}
