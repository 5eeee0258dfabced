/* Any bytes as the monitor's totals, and as changes to a live state. What is made of either must be
 * whole records. */
#include "core/base/buffer.h"
#include "ge_prof.h"
#include "private.h"
#include "recorder/monitor/archive.h"
#include "recorder/monitor/notable.h"
#include "recorder/monitor/snapshot.h"

#include <stdlib.h>
#include <string.h>

static struct buffer state, totals;

static void require_whole(const char *records, size_t size)
{
    for (const RecordHead *head; size; records += head->size, size -= head->size)
        if (size < sizeof *head || (head = (const void *)records)->magic != RECORD_MAGIC ||
            head->size > size || !head->size)
            abort();
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    ge_prof_init_with(NULL, "{}", "{\"monitor\": true, \"journal\": \"build/fuzz/prof\"}");
    for (int i = 0; i < 9; i++) {
        uint64_t request = ge_prof_request_begin("POST /infer", NULL);
        ge_prof_execute_end_with(ge_prof_execute_begin_with(1, "3x512"), 1, i % 2, NULL);
        if (i < 8)
            ge_prof_request_end(request, i % 2, NULL);
    }
    ge_prof_range_start(NULL, "decode");
    snapshot_totals(own, 0, 0, &totals);
    quick_lock_take(&monitor_lock);
    buffer_add(&state, own, own->size);
    quick_lock_release(&monitor_lock);
    ge_prof_deinit();
    return 0;
}

/* Each eight bytes are a place and a value. The label and the rings are passed over. */
static void change_state(const uint8_t *data, size_t size)
{
    size_t head = offsetof(struct live, rings) - sizeof(LiveLabel),
           cells = state.size - sizeof(struct live);
    char *copy = memcpy(malloc(state.size), state.data, state.size);
    for (uint32_t change[2]; size >= sizeof change; data += sizeof change, size -= sizeof change) {
        memcpy(change, data, sizeof change);
        size_t at = change[0] * sizeof *change % (head + cells);
        memcpy(copy + (at < head ? sizeof(LiveLabel) + at : sizeof(struct live) + at - head),
               change + 1, sizeof *change);
    }
    size_t length = state.size;
    char *records = ge_prof_private_live_totals(copy, &length, size);
    require_whole(records, length);
    free(records);
    free(copy);
}

static void merge(const struct buffer *archive, const struct buffer *more)
{
    struct buffer out = {0};
    archive_merge(archive, more, "ge_prof_1_A.1.totals", &out);
    require_whole(out.data, out.size);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer given = {(char *)data, size},
                  changed = {memcpy(malloc(totals.size), totals.data, totals.size), totals.size};
    for (size_t i = 0; i + 3 <= size; i += 3)
        changed.data[(data[i] << 8 | data[i + 1]) % changed.size] = (char)data[i + 2];
    merge(&given, &changed);
    merge(&changed, &totals);
    merge(&totals, &changed);
    buffer_free(&changed);
    change_state(data, size);
    return 0;
}
