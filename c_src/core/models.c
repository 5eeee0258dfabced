#include "core/models.h"

#include "core/base/clocks.h"
#include "core/base/utf8.h"
#include "core/gate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Nano's ring holds 512 records, and it keeps up with 10,000 a second. */
#define PACE_NS (125 * NS_PER_US)
#define BURST_NS (200 * PACE_NS)

struct entry {
    struct model model; /* owns its name */
    bool is_renamed;
    uint32_t span_capture, record_capture; /* the last captures that got these */
};

/* The callback takes this, so it is never held across a collector call. */
pthread_mutex_t models_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct entry *entries; /* by id */
    size_t count, room;
} models;

/* Where that id is, or would go. */
static size_t place_of(uint64_t model_id)
{
    size_t low = 0, high = models.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (models.entries[middle].model.id < model_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct entry *find(uint32_t model_id)
{
    size_t place = place_of(model_id);
    return place < models.count && models.entries[place].model.id == model_id
               ? &models.entries[place]
               : NULL;
}

static struct entry *add(uint32_t model_id)
{
    if (models.count == models.room) {
        size_t room = models.room ? 2 * models.room : 16;
        void *more =
            room <= MODELS_MAX ? reallocarray(models.entries, room, sizeof(struct entry)) : NULL;
        if (!more)
            return NULL;
        models.entries = more;
        models.room = room;
    }
    struct entry *entry = &models.entries[place_of(model_id)];
    memmove(entry + 1, entry, (size_t)(models.entries + models.count++ - entry) * sizeof *entry);
    *entry = (struct entry){.model.id = model_id};
    return entry;
}

static void set_name(struct entry *entry, const char *name)
{
    free((char *)entry->model.name);
    entry->model.name = name ? strndup(name, MODEL_MAX_NAME) : NULL;
}

bool models_put(struct model model)
{
    HOLD(&models_lock);
    struct entry *entry = find(model.id);
    if (!entry && !(entry = add(model.id)))
        return false;
    set_name(entry, model.name);
    model.name = entry->model.name;
    *entry = (struct entry){.model = model};
    return true;
}

void models_rename(uint32_t model_id, const char *name)
{
    HOLD(&models_lock);
    struct entry *entry = find(model_id);
    if (!entry)
        return;
    set_name(entry, name);
    entry->is_renamed = true;
    entry->record_capture = 0;
}

void models_remove(uint32_t model_id)
{
    HOLD(&models_lock);
    struct entry *entry = find(model_id);
    if (!entry)
        return;
    set_name(entry, NULL);
    memmove(entry, entry + 1, (size_t)(models.entries + --models.count - entry) * sizeof *entry);
}

/* A copy of what is to be sent, so that the table is not locked while it is. */
struct due {
    struct model model;
    uint32_t capture;
    bool wants_span, wants_record;
};

/* Takes the first model from `first_id` to `last_id` that the capture lacks, and marks it as sent.
 */
static bool take_due(uint64_t first_id, uint32_t last_id, struct due *due)
{
    HOLD(&models_lock);
    uint32_t capture = gate.capture;
    for (size_t i = place_of(first_id); i < models.count && models.entries[i].model.id <= last_id;
         i++) {
        struct entry *entry = &models.entries[i];
        *due = (struct due){entry->model, capture,
                            gate_allows(GATE_SPANS) && entry->span_capture != capture,
                            gate_allows(GATE_TASK_TIME) && entry->record_capture != capture};
        if (!due->wants_span && !due->wants_record)
            continue;
        if (due->wants_span)
            entry->span_capture = capture;
        else if (entry->is_renamed) /* a new name must have a later time than the first */
            due->model.end_raw_ns += 2;
        if (due->wants_record)
            entry->record_capture = capture;
        due->model.name = entry->model.name ? strdup(entry->model.name) : NULL;
        return true;
    }
    return false;
}

static void keep_pace(void)
{
    static _Atomic uint64_t booked_until;
    uint64_t now = clock_raw_ns(), before = booked_until, after;
    do
        after = (before > now ? before : now) + PACE_NS;
    while (!atomic_compare_exchange_weak(&booked_until, &before, after));
    for (; now + BURST_NS < after; now = clock_raw_ns())
        clock_sleep_ns(after - now - BURST_NS);
}

static int32_t send_span(const struct library *library, const struct model *model)
{
    MsprofApi span = {
        .magicNumber = MSPROF_MAGIC,
        .level = MSPROF_LEVEL_MODEL,
        .type = MSPROF_MODEL_LOAD,
        .threadId = model->thread,
        .beginTime = model->begin_raw_ns,
        .endTime = model->end_raw_ns,
        .itemId = model->id,
    };
    return library->report_api(MSPROF_UNAGING, &span);
}

/* The vendor's analyser names a model only from a record inside its ModelLoad span. */
static int32_t send_record(const struct library *library, const struct model *model)
{
    char number[16], name[MODEL_MAX_NAME + 1];
    (void)snprintf(number, sizeof number, "%u", model->id);
    const char *given = model->name ? model->name : number;
    size_t size = strlen(given);
    name[utf8_copy_line(name, MODEL_MAX_NAME, &given, &size)] = '\0';
    bool in_span = library->traits->takes_spans;
    MsprofExeomLoadInfo load = {.modelId = model->id,
                                .modelName = library->hash(name, strlen(name))};
    MsprofAdditionalInfo record = {
        .magicNumber = MSPROF_MAGIC,
        .level = MSPROF_LEVEL_MODEL,
        .type = MSPROF_MODEL_EXEOM,
        .threadId = in_span ? model->thread : gate_this_thread()->tid,
        .dataLen = sizeof load,
        .timeStamp = in_span ? (model->begin_raw_ns + model->end_raw_ns) / 2 : library->clock(),
    };
    memcpy(record.data, &load, sizeof load);
    return library->report_additional(MSPROF_UNAGING, &record, sizeof record);
}

static bool send_one(const struct due *due)
{
    if (gate.library->traits->small_ring)
        keep_pace();
    struct gate_pass pass = gate_enter(GATE_RECORDING, false);
    const struct library *library = pass.library;
    if (!library)
        return true;
    int32_t span = MSPROF_OK, record = MSPROF_OK;
    if (due->capture == gate.capture) { /* a newer capture asks for the model itself */
        span = due->wants_span ? send_span(library, &due->model) : MSPROF_OK;
        record = due->wants_record ? send_record(library, &due->model) : MSPROF_OK;
    }
    gate_leave(pass);
    gate_count_refused(library, span);
    gate_count_refused(library, record);
    return span == MSPROF_OK && record == MSPROF_OK;
}

static bool send_from(uint64_t first_id, uint32_t last_id)
{
    bool accepted = true;
    for (struct due due; gate_allows(GATE_RECORDING) && take_due(first_id, last_id, &due);
         first_id = due.model.id + 1ull) {
        accepted &= send_one(&due);
        free((char *)due.model.name);
    }
    return accepted;
}

bool models_send(uint32_t model_id)
{
    return send_from(model_id, model_id);
}

void models_send_all(void)
{
    send_from(0, UINT32_MAX);
}
