/* The table of loads: those in progress, loaded models, and ended ones that no journal has had. */
#ifndef GE_PROF_LOADS_H
#define GE_PROF_LOADS_H

#include "recorder/loads/load.h"

#include <pthread.h>

#define FIRST_OWN_ID 0xF0000000u /* the runtime counts from 1, and from 2^31 for dynamic models */

/* Takes over `load`, and returns its number. */
uint64_t loads_begin(struct load *load);
/* Our own writing is no part of the load, so its time starts after that. */
void loads_start_timing(uint64_t number, struct memory before);

struct load_outcome {
    uint32_t model_id;
    int64_t code;
    const char *error;
    uint64_t end_raw_ns; /* 0 if it was not timed */
    struct memory after; /* if it was */
};

/* Returns the model's id, or GE_PROF_NO_MODEL_ID if the load failed or is unknown. */
uint32_t loads_end(uint64_t number, struct load_outcome outcome);
/* That of the loaded model, or 0. */
uint64_t loads_number_of(uint32_t model_id);
/* A bundle's members go with it. Unless `number` is 0, it must be that load. */
void loads_unload(uint32_t model_id, uint64_t number);

/* Of the loads in progress that stand for no call yet, takes the one that ranks highest as the
 * report of the load that a hook has `seen`. Returns its number, or 0. */
uint64_t loads_claim_for_acl(const struct load *seen,
                             int (*rank)(const struct load *, const struct load *));
/* What ACL said of a load in progress, which serves where its end says nothing. */
void loads_note_acls_answer(uint64_t number, uint32_t model_id, int64_t code);
/* Adds what is known of a failure to a load in progress. Either text may be NULL. */
void loads_explain(uint64_t number, const char *cann_message, const char *device_soc);
void loads_note_providers(uint64_t number, const char *used, const char *asked);
/* If a hook has reported that model, gives it the name of the program's later `report`. */
bool loads_name_acls(const struct load *report, uint32_t model_id);
void loads_unload_acls(void);

/* A load to be begun; or NULL, if the bundle is not loaded or that member is. */
struct load *loads_new_member(uint32_t model_id, uint32_t bundle_id, uint32_t index);

/* The monitor's ticket for a load in progress, or 0. */
uint32_t loads_ticket(uint64_t number);

struct model_facts {
    uint32_t digest;
    bool is_first_run; /* true once for each load */
};

/* For a model that is being run. If it is loaded, this fills in `copy`, to be cleared. */
struct model_facts loads_describe(uint32_t model_id, ge_prof_model *copy);
void loads_journal_first_run(uint32_t model_id, uint64_t duration_ns);

/* As ge_prof_models_get. */
ge_prof_model **loads_copy(void);

/* Adds an event that is no part of a load. It frees `members`. */
void loads_journal_other(const char *event, struct instant when, struct buffer *members);

/* Writes all that a journal which has just opened lacks. */
void loads_journal_all(void);

extern pthread_mutex_t loads_lock;
/* In a forked child, which keeps the loaded models alone. */
void loads_forget(void);

#endif
