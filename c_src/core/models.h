/* The loaded models, of which each capture is told once, however late it starts. */
#ifndef GE_PROF_CORE_MODELS_H
#define GE_PROF_CORE_MODELS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define MODELS_MAX 65536
#define MODEL_MAX_NAME 4096

struct model {
    uint32_t id, thread;
    const char *name;                  /* or NULL */
    uint64_t begin_raw_ns, end_raw_ns; /* of its load */
};

/* Adds it, in place of any with that id. Returns false if there is no room. */
bool models_put(struct model model);
void models_rename(uint32_t model_id, const char *name);
void models_remove(uint32_t model_id);

/* These send what the open capture lacks, and must hold no lock but the session's. The first
 * returns false if the collector refused. */
bool models_send(uint32_t model_id);
void models_send_all(void);

extern pthread_mutex_t models_lock;

#endif
