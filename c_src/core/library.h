/* Finds a collector's library and resolves its functions. Callers hold the session's lock. */
#ifndef GE_PROF_LIBRARY_H
#define GE_PROF_LIBRARY_H

#include "core/cann.h"
#include "core/config/dialect.h"
#include "core/extension.h"
#include "ge_prof.h"
#include "msprof_abi.h"

#define LIBRARY_SLOTS 16

/* All that differs between collectors. "Nano" is CANN's small collector, for its lightest chips;
 * docs/words.md has the words, and docs/architecture.md the quirks. */
struct traits {
    const char *name;
    uint32_t module_id;     /* under which our callback is registered */
    enum dialect dialect;   /* how its config is spelt */
    bool is_cann;           /* it is one of the vendor's two */
    bool uses_cann;         /* it is, or it works through the vendor's libraries, as direct does */
    bool needs_its_devices; /* an open device that does not start fails the whole start */
    /* It wants our spans for loads and executions, stamped with CLOCK_MONOTONIC_RAW. With the
     * others, CANN's runtime reports those itself. */
    bool takes_spans;
    bool takes_markers;
    bool pads_records; /* a record may be reported without its trailing zeros */
    /* A report during its finalize is harmless. CANN frees its buffers without waiting for one. */
    bool bears_late_reports;
    /* The rest are nano's. */
    bool small_ring;        /* it holds 512 records, and a burst of more makes its finalize hang */
    bool one_device;        /* being told of a second device, or of one twice, does so too */
    bool forgets_callbacks; /* each finalize drops every registered callback */
    bool counts_inits;      /* a capture ends only when each init has had a finalize */
};

/* Once a library has recorded it is never unloaded, and this never changes: a thread that is late
 * to hear of a stop still makes a valid call. */
struct library {
    void *handle;
    unsigned slot;
    const struct traits *traits;
    const struct collector_extension *extension; /* for ours; otherwise NULL */
    MsprofInitFn *init;
    MsprofFinalizeFn *finalize;
    MsprofRegisterCallbackFn *register_callback;
    MsprofNotifySetDeviceFn *set_device;
    MsprofReportAdditionalInfoFn *report_additional;
    MsprofGetHashIdFn *hash;
    MsprofSysCycleTimeFn *clock;
    MsprofReportApiFn *report_api; /* these three may be NULL */
    MsprofRegTypeInfoFn *name_type;
    MsprofGetPathFn *get_path; /* not safe for two threads at once */
};

struct library_choice {
    const struct library *library;
    bool is_new;          /* it was not in a slot before */
    bool was_in_process;  /* someone else had loaded it */
    const char *missing;  /* the function for want of which it was refused, or NULL */
    struct buffer caveat; /* why it is not the one that the user may expect */
};

/* `collector` is the config's option. The caller frees the caveat. */
ge_prof_result library_choose(const char *collector, struct library_choice *choice);

/* The same, but loads nothing and fails quietly: NULL unless CANN's library is in the process. */
const struct library *library_already_loaded(const char *collector);

const char *library_path_of(void *handle);

/* Unloads a new library after its init has failed. */
void library_release(const struct library *library);

/* Whether anyone but ge_prof had CANN initialise itself. Ask just before MsprofInit, and call
 * library_note_init just after, with the answer. */
bool library_cann_is_in_use(void);
void library_note_init(bool was_in_use);

bool library_has_called_cann(void);

/* Whether a forked child must keep out of CANN's collector. */
bool library_cann_is_initialised(void);
void library_ban_cann(void);

#endif
