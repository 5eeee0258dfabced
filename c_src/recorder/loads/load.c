#include "recorder/loads/load.h"

#include "core/base/clocks.h"
#include "core/base/paths.h"
#include "core/base/utf8.h"
#include "core/gate.h"
#include "recorder/loads/failure.h"
#include "recorder/loads/om.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Valid UTF-8 within the limit, or NULL for no text. */
static char *clean_copy(const char *text, size_t size)
{
    if (!size)
        return NULL;
    char clean[LOAD_MAX_TEXT];
    return strndup(clean, utf8_copy_clean(clean, sizeof clean, &text, &size));
}

static char *clean_string(const char *text)
{
    return text ? clean_copy(text, strlen(text)) : NULL;
}

static char *stem_of(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return clean_copy(name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

static char *absolute_copy(const char *path)
{
    char *absolute = path_absolute(path);
    const char *best = absolute ? absolute : path;
    char *copy = strndup(best, LOAD_MAX_TEXT);
    free(absolute);
    return copy;
}

struct load *load_new(const char *path, const void *data, size_t size, const char *name,
                      int32_t device)
{
    struct load *load = calloc(1, sizeof *load);
    if (!load)
        return NULL;
    bool has_path = path && *path;
    struct om_facts facts = {.size = -1};
    if (has_path)
        om_read_file(path, &facts);
    else if (data)
        om_read_memory(data, size, &facts);
    char *chosen = clean_string(name);
    if (!chosen && has_path)
        chosen = stem_of(path);
    if (!has_path && data && !*facts.name) /* of a device's memory, only the size is known */
        (void)snprintf(facts.name, sizeof facts.name, facts.digest ? "memory-%08zx" : "memory-%zuB",
                       facts.digest ? facts.digest : size);
    const struct gate_thread *thread = gate_this_thread();
    load->model = (ge_prof_model){
        .loading = true,
        .model_id = GE_PROF_NO_MODEL_ID,
        .device = device,
        .pid = (int32_t)thread->pid,
        .name = chosen ? chosen : clean_string(facts.name),
        .path = has_path ? absolute_copy(path) : NULL,
        .soc = clean_string(facts.soc),
        .note = clean_string(facts.note),
        .size = facts.size,
        .start_ns = (int64_t)clock_wall_ns(),
        .duration_ns = -1,
    };
    load->begin_raw_ns = load->start_raw_ns = clock_raw_ns();
    load->thread = thread->tid;
    load->digest = facts.digest;
    load->bundle_id = GE_PROF_NO_MODEL_ID;
    load->before = load->after = (struct memory){-1, -1, GE_PROF_NO_DEVICE};
    load->stage = LOAD_BEGUN;
    journal_process_token(load->process);
    return load;
}

static char *copy_or_null(const char *text)
{
    return text ? strdup(text) : NULL;
}

struct load *load_new_member(const struct load *bundle, uint32_t index)
{
    const ge_prof_model *whole = &bundle->model;
    char name[LOAD_MAX_TEXT];
    (void)snprintf(name, sizeof name, "%.4000s[%u]", whole->name ? whole->name : "bundle", index);
    struct load *load = load_new(NULL, NULL, 0, name, whole->device);
    if (load) {
        load->model.path = copy_or_null(whole->path);
        load->model.soc = copy_or_null(whole->soc);
        load->digest = bundle->digest;
        load->bundle_id = whole->model_id;
        load->is_acls = bundle->is_acls;
    }
    return load;
}

void load_fail(struct load *load, int64_t code, const char *error)
{
    char text[LOAD_MAX_TEXT + UTF8_MAX_BYTES];
    if (failure_describe(text, sizeof text, code, error))
        load->error = clean_string(text);
}

static void replace(char **place, const char *text)
{
    char clean[LOAD_MAX_MESSAGE];
    size_t size = text ? strlen(text) : 0;
    if (!size)
        return;
    free(*place);
    *place = strndup(clean, utf8_copy_clean(clean, sizeof clean, &text, &size));
}

void load_note_providers(struct load *load, const char *used, const char *asked)
{
    replace(&load->providers, used);
    replace(&load->asked_providers, asked);
}

void load_explain(struct load *load, const char *cann_message, const char *device_soc)
{
    replace(&load->cann_message, cann_message);
    replace(&load->device_soc, device_soc);
}

void model_copy(ge_prof_model *copy, const ge_prof_model *model)
{
    *copy = *model;
    copy->name = copy_or_null(model->name);
    copy->path = copy_or_null(model->path);
    copy->soc = copy_or_null(model->soc);
    copy->note = copy_or_null(model->note);
}

void model_clear(ge_prof_model *model)
{
    free((char *)model->name);
    free((char *)model->path);
    free((char *)model->soc);
    free((char *)model->note);
}

void load_free(struct load *load)
{
    model_clear(&load->model);
    free(load->error);
    free(load->cann_message);
    free(load->device_soc);
    free(load->providers);
    free(load->asked_providers);
    free(load);
}

/* A negative number is not known. */
static void add_number(struct buffer *members, const char *key, int64_t number)
{
    buffer_format(members, number < 0 ? ",\"%s\":null" : ",\"%s\":%" PRId64, key, number);
}

static int64_t growth(int64_t from, int64_t to)
{
    return from < 0 || to < 0 ? -1 : to > from ? to - from : 0;
}

static void write_event(const struct load *load, enum load_stage stage)
{
    const ge_prof_model *model = &load->model;
    struct instant start = {(uint64_t)model->start_ns, load->start_raw_ns};
    bool loaded = model->model_id != GE_PROF_NO_MODEL_ID;
    struct buffer members = {0};
    buffer_format(&members, ",\"load\":\"%s-%" PRIu64 "\",\"pid\":%d", load->process, load->number,
                  model->pid);
    buffer_add_member(&members, "name", model->name);
    if (stage == LOAD_BEGUN) {
        buffer_add_member(&members, "path", model->path);
        add_number(&members, "size", model->size);
        add_number(&members, "digest", load->digest ? (int64_t)load->digest : -1);
        buffer_add_member(&members, "soc", model->soc);
        add_number(&members, "device", model->device);
        buffer_add_member(&members, "note", model->note);
        add_number(&members, "thread", load->thread);
        journal_add("load_begin", start, &members);
        return;
    }
    add_number(&members, "model_id", loaded ? (int64_t)model->model_id : -1);
    if (stage == LOAD_UNLOADED) {
        journal_add("unload", load->unloaded, &members);
        return;
    }
    add_number(&members, "duration_ns", model->duration_ns);
    add_number(&members, "host_bytes", growth(load->before.resident, load->after.resident));
    bool is_one_device = load->before.device == load->after.device &&
                         (model->device < 0 || model->device == load->after.device);
    add_number(&members, "device_bytes",
               is_one_device ? growth(load->after.device_free, load->before.device_free) : -1);
    buffer_add_member(&members, "result", loaded ? "ok" : "failed");
    buffer_add_member(&members, "error", load->error);
    if (!loaded) {
        buffer_add_member(&members, "cann_message", load->cann_message);
        buffer_add_member(&members, "device_soc", load->device_soc);
    }
    if (load->providers) {
        buffer_add_member(&members, "providers", load->providers);
        buffer_add_member(&members, "asked_providers", load->asked_providers);
    }
    uint64_t took = model->duration_ns > 0 ? (uint64_t)model->duration_ns : 0;
    journal_add("load_end", (struct instant){start.wall_ns + took, start.raw_ns + took}, &members);
}

bool load_journal(struct load *load)
{
    uint32_t file = journal_file_number();
    if (!file)
        return false;
    if (load->journal_file != file)
        load->journaled = LOAD_UNSEEN;
    load->journal_file = file;
    while (load->journaled < load->stage)
        write_event(load, ++load->journaled);
    return true;
}

void load_journal_name(const struct load *load)
{
    struct buffer members = {0};
    buffer_format(&members, ",\"load\":\"%s-%" PRIu64 "\"", load->process, load->number);
    buffer_add_member(&members, "name", load->model.name);
    journal_add("load_name", clock_now(), &members);
}

void load_journal_first_run(const struct load *load, uint64_t duration_ns)
{
    struct buffer members = {0};
    buffer_format(&members, ",\"load\":\"%s-%" PRIu64 "\",\"duration_ns\":%" PRIu64, load->process,
                  load->number, duration_ns);
    journal_add("first_run", clock_now(), &members);
}
