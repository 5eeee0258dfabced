/* The model table: loads in progress, loaded models, and ended ones that no journal has had. */
#ifndef GE_PROF_MODELS_H
#define GE_PROF_MODELS_H

#include "module/models/load.h"

#include <pthread.h>

#define FIRST_OWN_ID 0xF0000000u /* the runtime counts from 1, and from 2^31 for dynamic models */

/* Takes over `load`, and returns its number. */
uint64_t models_begin(struct load *load);
/* Our own writing is no part of the load, so its time starts after that. */
void models_start_timing(uint64_t number, struct memory before);

struct load_outcome {
    uint32_t model_id;
    int64_t code;
    const char *error;
    uint64_t end_raw_ns; /* 0 if it was not timed */
    struct memory after; /* if it was */
};

/* Returns the model's id, or GE_PROF_NO_MODEL_ID if the load failed or is unknown. */
uint32_t models_end(uint64_t number, struct load_outcome outcome);
/* That of the loaded model, or 0. */
uint64_t models_number_of(uint32_t model_id);
/* A bundle's members go with it. Unless `number` is 0, it must be that load. */
void models_unload(uint32_t model_id, uint64_t number);

/* Finds the program's own report of the load that a hook has made `twin` for: one in progress, of
 * that file or else on that thread, which stands for no other call yet. Returns its number, or 0.
 */
uint64_t models_claim_for_acl(const struct load *twin);
/* What ACL said of a load in progress, which serves where its end says nothing. */
void models_note_acls_answer(uint64_t number, uint32_t model_id, int64_t code);
/* Adds what is known of a failure to a load in progress. Either text may be NULL. */
void models_explain(uint64_t number, const char *cann_message, const char *device_soc);
/* If a hook has reported that model, gives it the name of the program's later `report`. */
bool models_name_acls(const struct load *report, uint32_t model_id);
void models_unload_acls(void);

/* A load to be begun; or NULL, if the bundle is not loaded or that member is. */
struct load *models_new_member(uint32_t model_id, uint32_t bundle_id, uint32_t index);

/* The monitor's ticket for a load in progress, or 0. */
uint32_t models_ticket(uint64_t number);

struct model_facts {
    uint32_t digest;
    bool is_first_run; /* true once for each load */
};

/* For a model that is being run. If it is loaded, this fills in `copy`, to be cleared. */
struct model_facts models_describe(uint32_t model_id, ge_prof_model *copy);
void models_journal_first_run(uint32_t model_id, uint64_t duration_ns);

/* The loads that have failed in this process. */
uint64_t models_failures(void);

/* As ge_prof_models_get. */
ge_prof_model **models_copy(void);

/* Adds an event that is no part of a load. It frees `members`. */
void models_journal_other(const char *event, struct instant when, struct buffer *members);

/* Writes all that a journal which has just opened lacks. */
void models_journal_all(void);

/* A copy of what is to be sent, so that the table is not locked while it is. */
struct model_record {
    uint32_t model_id, thread;
    char *name;
    uint64_t begin_raw_ns, end_raw_ns;
    uint32_t capture;
    bool wants_span, wants_record;
};

/* Marks as sent, and returns in an array to be freed, what the open capture lacks: of one model,
 * or of all for GE_PROF_NO_MODEL_ID. */
struct model_record *models_claim(uint32_t model_id, size_t *count);

extern pthread_mutex_t models_lock;
/* In a forked child, which keeps the loaded models alone. */
void models_forget(void);

#endif
