/* What libge_prof.so exports for its Python package alone. None of it is a stable interface.
 * Strings that these return are for the caller to free. */
#ifndef GE_PROF_PRIVATE_H
#define GE_PROF_PRIVATE_H

#include "core/log_queue.h"
#include "ge_prof.h"
#include "om_facts.h"

#pragma GCC visibility push(default)

bool ge_prof_private_is_initialised(void);
/* The config's output folder, or its journal's; NULL before init. It opens nothing in a child. */
char *ge_prof_private_folder(bool of_journal);

/* The deferred start, which any init or deinit cancels. A collector's failure is then a warning
 * that leaves the journal on; after any other, such as a config that is being edited, it stays
 * armed. Where a load on the CPU has set it off, perhaps in a server's master, ge_prof is not the
 * first to initialise CANN until a device is opened or start is called. A thread holds it back with
 * 1, until -1. */
void ge_prof_private_arm(const char *path);
bool ge_prof_private_is_armed(void);
void ge_prof_private_start_if_armed(bool on_device);
void ge_prof_private_hold_start(int change);

/* These two are start_if_armed and deinit, but they do not wait long for a disk. */
void ge_prof_private_start_for_request(void);
void ge_prof_private_deinit_soon(bool exits);

/* After aclInit, CANN may be there to listen to, or to record with again. If it had a config, it
 * may also have opened a capture. */
enum ge_prof_private_acl_init { GE_PROF_ACL_PERHAPS, GE_PROF_ACL_BARE, GE_PROF_ACL_WITH_CONFIG };
void ge_prof_private_note_acl_init(enum ge_prof_private_acl_init how);

/* Says that this forked child is no worker, so that the keeper waits for its first call. */
void ge_prof_private_note_helper(void);
/* Says that a pool will kill this process, which is then no death. */
void ge_prof_private_note_pool_worker(void);

/* These go around a call that sets a device; see turnstile.h. Where the first returns false, wait
 * and try again. */
bool ge_prof_private_turnstile_enter(void);
void ge_prof_private_turnstile_wait(void);
void ge_prof_private_turnstile_leave(void);

/* As acl_calls.h's after_open, for a caller that has passed the turnstile by itself. */
void ge_prof_private_note_open(uint64_t began_ns, int32_t device, bool with_context,
                               uint64_t context, int64_t code);

/* A part of the start-up that is no load, and has just ended. */
void ge_prof_private_note_start_step(const char *name, uint64_t duration_ns);

/* For ge_prof.direct: the extension's `steer`. */
ge_prof_result ge_prof_private_direct(uint32_t action, uint32_t device, uint32_t kinds);

/* The marker calls, for text with a length, which may hold NULs. A range that begins and ends in
 * one place needs no id: its caller keeps the span. */
ge_prof_domain *ge_prof_private_domain_get(const char *name, size_t size);
const char *ge_prof_private_domain_name(const ge_prof_domain *domain);
bool ge_prof_private_domain_is_enabled(const ge_prof_domain *domain);
void ge_prof_private_mark(const ge_prof_domain *domain, const char *text, size_t size,
                          void *stream);
uint64_t ge_prof_private_range_start(const ge_prof_domain *domain, const char *text, size_t size,
                                     void *stream);
ge_prof_span ge_prof_private_span_begin(const ge_prof_domain *domain, const char *text,
                                        size_t size);
/* Returns the range's id, or 0 if it was not recorded. */
uint64_t ge_prof_private_span_end(ge_prof_span span, const ge_prof_domain *domain, const char *text,
                                  size_t size);

/* For a hook: unlike the program's own beginning, this does not stand for a later call to ACL. */
ge_prof_span ge_prof_private_execute_begin(uint32_t model_id, const char *shapes);

/* Of an execution that has begun: the hashes of the ids that it serves; that it only queues work.
 */
enum { GE_PROF_MAX_BATCH = 512 };
uint32_t ge_prof_private_id_hash(const char *id, size_t size);
void ge_prof_private_execute_for(ge_prof_span span, const uint32_t *hashes, uint32_t count);
void ge_prof_private_execute_queues(ge_prof_span span);

/* A model that other processes have loaded, and that this one has them run. */
enum { GE_PROF_REMOTE_MODEL_ID = 0x3FFFFFFF };
void ge_prof_private_name_remote_model(const char *name);

/* With 1 before a hooked call that is reported, and -1 after it: the preloaded library then leaves
 * out this thread's executions, and with `on_any_thread` that model's too. */
void ge_prof_private_hooked(uint32_t model_id, bool on_any_thread, int change);

/* An execution that is open in Python. */
struct ge_prof_private_run {
    uint32_t model_id, count;
    bool is_hooks;   /* and not the program's own */
    bool is_claimed; /* a hooked call has been counted as this execution */
    unsigned inside; /* and is under way, on `thread` */
    uint64_t thread;
};

/* Whether a hooked call within `run` counts as that. A block with several such calls stands for the
 * first, and so is over when the second begins. */
enum ge_prof_private_claim { GE_PROF_RUN_IS_THIS, GE_PROF_RUN_IS_ANOTHER, GE_PROF_RUN_IS_OVER };
enum ge_prof_private_claim ge_prof_private_run_claim(struct ge_prof_private_run *run,
                                                     uint32_t model_id, uint32_t count);

/* Ends `count` executions that shared the span equally; or one, with the text of its `failure`. */
void ge_prof_private_execute_end(ge_prof_span span, uint32_t model_id, uint32_t count,
                                 const char *failure, bool is_programs);

/* Gives this thread a name in the open capture. */
void ge_prof_private_name_thread(const char *name);

/* For a span that will never be ended. */
void ge_prof_private_span_abandon(ge_prof_span span);

/* Requests, with no regard to the thread's own. One may have begun `ago_ns` before we hear of it,
 * and may get its route later; that returns whether it is still in flight. */
bool ge_prof_private_is_monitoring(void);
uint64_t ge_prof_private_request_begin(const char *route, const char *id, uint64_t ago_ns);
bool ge_prof_private_request_name(uint64_t request, const char *route, const char *id);
void ge_prof_private_request_end(uint64_t request, const char *failure);
/* Begins one that is not counted if another process has its id in flight. It needs the GIL. */
uint64_t ge_prof_private_request_join(const char *route, const char *id);
/* A chunk of a streamed response was sent `ago_ns` before now. */
void ge_prof_private_request_chunk(uint64_t request, uint64_t ago_ns);
/* Up to 64 bytes, which are stored with it for the reader. */
void ge_prof_private_request_note(uint64_t request, const char *note, size_t size);
/* The 16 bytes of its trace's id, and then the 8 of its parent span's. */
void ge_prof_private_request_trace(uint64_t request, const char *ids, size_t size);

/* For the reader: the totals of a copy of a live state, which must be aligned and may be changed;
 * or NULL. *size is the copy's, and then theirs. `now_ns` is on the wall clock, or 0 if it has
 * died. */
char *ge_prof_private_live_totals(void *copy, size_t *size, uint64_t now_ns);

/* As ge_prof_request_adopt, but only for the work that begins next, and so quicker. */
uint64_t ge_prof_private_request_lend(uint64_t request);
/* A pool's thread takes a request over, or gives it back. */
void ge_prof_private_request_move(uint64_t request, bool arrives);
uint32_t ge_prof_private_thread_id(void);
/* `id` has room for 68 bytes. Returns whether the request is in flight. */
bool ge_prof_private_request_id(uint64_t request, char *id);

/* Ends an event loop's wait for its beat, and if it `goes_on`, returns the next. That is sampled
 * if it is late. */
uint64_t ge_prof_private_beat(uint64_t last, bool goes_on);

/* A thread takes any number of turns and then a last; or only one, for which it first waits until
 * the GIL is let go, without asking for it. */
enum ge_prof_private_turn { GE_PROF_NEXT_TURN, GE_PROF_LAST_TURN, GE_PROF_ONLY_TURN };

/* What the sampler needs of Python. Its functions are called without the GIL. */
struct ge_prof_private_python {
    uintptr_t gil, gil_size;                  /* where its futexes are; or 0 */
    uint64_t (*gil_holder)(uint32_t *thread); /* a pthread, or 0 */
    void (*end_hurry)(void);   /* for a wait for the GIL that has not ended at once */
    void (*hurry_again)(void); /* for one that goes on, until the next `end_hurry` */
    /* Places what is unplaced, and gives a failure or NULL. */
    const char *(*take_stacks)(enum ge_prof_private_turn turn);
};

/* With NULL and with true, these wait briefly until no stack is being taken. */
void ge_prof_private_set_python(const struct ge_prof_private_python *given);
void ge_prof_private_hold_stacks(bool holds);

/* Work whose thread has been sampled, and that awaits its stack. */
struct ge_prof_private_unplaced {
    unsigned place; /* from which to search, and then its own */
    uint32_t ticket, thread, first_thread;
    uint64_t pthread, gil_holder;
    bool is_open, is_beat, is_inside, is_locked;
};

struct ge_prof_private_text {
    const char *data;
    size_t size;
};

struct ge_prof_private_stacks {
    struct ge_prof_private_text stack, holder, others;
    uint8_t place, earlier_place; /* the second, unless 0, replaces its PLACE_MAYBE_HELD so far */
    uint32_t worker;              /* the thread to sample from now on, or 0 */
};

bool ge_prof_private_next_unplaced(struct ge_prof_private_unplaced *next);
void ge_prof_private_place(const struct ge_prof_private_unplaced *unplaced,
                           const struct ge_prof_private_stacks *found);

/* Tells the monitor of something that has just ended on this thread. `request` and `beat` may be 0.
 */
enum ge_prof_private_cause { GE_PROF_COLLECTION, GE_PROF_STALL, GE_PROF_WAIT_FOR_THREAD };
void ge_prof_private_note(enum ge_prof_private_cause cause, uint64_t request, uint64_t duration_ns,
                          uint64_t beat);

/* For `ge-prof check`. These start and create nothing. */
struct ge_prof_private_config {
    bool has_profiler, on, attach, watch, monitor;
    uint64_t folder_limit, left_out;
    const char *output, *journal, *collector;
    const char *full, *nano; /* what each collector would be given */
    char *document, *places; /* as strict JSON; and where its keys are */
    unsigned count;
    struct ge_prof_private_finding {
        unsigned kind, dialects, line, column; /* as in core/config/findings.h */
        const char *message;
    } findings[100];
    void *owner;
};

struct ge_prof_private_config *ge_prof_private_config_read(const char *path, const char *bytes,
                                                           size_t size);
void ge_prof_private_config_free(struct ge_prof_private_config *config);

struct ge_prof_private_collector {
    char *error, *name, *library, *caveat, *back_error;
};

struct ge_prof_private_collector ge_prof_private_collector_find(const char *collector);
void ge_prof_private_om_read(const char *path, struct om_facts *facts);

/* The keys that the reader knows, as JSON, for the test that holds the schema to them. */
char *ge_prof_private_describe_keys(void);

#pragma GCC visibility pop
#endif
