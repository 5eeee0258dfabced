/* One load of a model, from its beginning to its unload. */
#ifndef GE_PROF_LOAD_H
#define GE_PROF_LOAD_H

#include "ge_prof.h"
#include "recorder/journal/journal.h"

#define LOAD_MAX_TEXT 4096
#define LOAD_MAX_MESSAGE 8192

/* In the order in which they are reached. A failed load stops at LOAD_ENDED. */
enum load_stage { LOAD_UNSEEN, LOAD_BEGUN, LOAD_ENDED, LOAD_UNLOADED };

/* In bytes, or -1: the process's resident memory, and what its device has free. */
struct memory {
    int64_t resident, device_free;
    int32_t device;
};

struct load {
    ge_prof_model model; /* first, so that the table can be searched by it; owns its strings */
    struct load *older, *newer;
    char process[JOURNAL_TOKEN_SIZE]; /* with `number`, names the load in any journal */
    uint64_t number;
    enum load_stage stage;
    char *error, *cann_message, *device_soc; /* why it failed; each may be NULL */
    char *providers, *asked_providers;       /* of ONNX Runtime, or NULL */
    uint32_t thread, digest;
    uint32_t bundle_id; /* of which it is a member, or GE_PROF_NO_MODEL_ID */
    bool has_members;
    bool is_acls; /* a hook has seen ACL load it, so aclFinalize ends it */
    uint32_t acl_id;
    int64_t acl_code;
    bool awaits_first_run; /* and the monitor will see it */
    uint32_t ticket;       /* the monitor's, while it loads */
    struct memory before, after;
    uint64_t start_raw_ns; /* the moment of model.start_ns */
    uint64_t begin_raw_ns; /* where its duration starts: after our own writing */
    struct instant unloaded;

    uint32_t journal_file; /* the file that has its events up to `journaled` */
    enum load_stage journaled;
};

/* A load that has just begun. `size` and `data` describe a model in memory, if `data` is not NULL.
 * NULL if memory runs out. */
struct load *load_new(const char *path, const void *data, size_t size, const char *name,
                      int32_t device);
/* The same for a member of a bundle. */
struct load *load_new_member(const struct load *bundle, uint32_t index);
void load_fail(struct load *load, int64_t code, const char *error);
void load_explain(struct load *load, const char *cann_message, const char *device_soc);
void load_note_providers(struct load *load, const char *used, const char *asked);
void load_free(struct load *load);

/* Writes the events that the journal lacks. Returns false if it is closed. */
bool load_journal(struct load *load);

void load_journal_name(const struct load *load);
void load_journal_first_run(const struct load *load, uint64_t duration_ns);

/* Gives `copy` strings of its own. */
void model_copy(ge_prof_model *copy, const ge_prof_model *model);
void model_clear(ge_prof_model *model);

#endif
