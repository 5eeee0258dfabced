/* ge_prof: a profiler for programs that serve models on Ascend. This header is the C reference.
 *
 *     if (ge_prof_init("acl.json") != GE_PROF_OK)
 *         fprintf(stderr, "%s\n", ge_prof_error_message());
 *
 *     uint64_t load = ge_prof_load_begin("det.om", NULL, GE_PROF_NO_DEVICE);
 *     int code = aclmdlLoadFromFile("det.om", &id);
 *     ge_prof_load_end(load, id, code, NULL);
 *     ...
 *     ge_prof_deinit();
 *
 * Any function may be called from any thread, any number of times, in any order, but not from a
 * signal handler. None changes errno. Text is UTF-8. Structs are allocated by the library, and
 * later releases may add fields at their ends.
 *
 * A forked child inherits the settings and the loaded models. If its parent was recording, the
 * child's first call opens a capture and a journal of its own.
 *
 * libge_prof_core.a has GE's names, and only these of this header: init, init_with, deinit,
 * start, stop, enabled, status_get and _free, device_open and _close, model_report_load and
 * _unload, log_set_handler, error_message and version. Of the "ge_prof" options it reads only
 * "collector" and "attach". It gives a config's errors but none of its warnings, and does not
 * make or test the output folder. */
#ifndef GE_PROF_H
#define GE_PROF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The release that this header is from, and that of the library in use. */
#define GE_PROF_VERSION "0.3.0"
const char *ge_prof_version(void);

/* ---- Errors and messages ---- */

typedef enum ge_prof_result {
    GE_PROF_OK = 0,
    GE_PROF_ERROR_CONFIG = 1,    /* the config is unreadable or wrong, or a folder is unusable */
    GE_PROF_ERROR_COLLECTOR = 2, /* the collector is missing, incomplete, or refused */
} ge_prof_result;

/* The cause of, and remedy for, this thread's last failed call. Never NULL. */
const char *ge_prof_error_message(void);

/* The numbers are those of Python's logging levels. */
typedef enum ge_prof_log_level {
    GE_PROF_LOG_INFO = 20,
    GE_PROF_LOG_WARNING = 30,
} ge_prof_log_level;

typedef void ge_prof_log_fn(ge_prof_log_level level, const char *message, void *context);

/* Sends messages to `handler`; with NULL, the default, warnings go to stderr. The handler runs on
 * any thread, a collector's included, with no lock of ge_prof's held. It must not call ge_prof. */
void ge_prof_log_set_handler(ge_prof_log_fn *handler, void *context);

/* ---- Life cycle ---- */

/* Reads the config at `path` and opens a capture if its switch is on. NULL stands for
 * $GE_PROF_CONFIG, or for no config where that is unset. A second call warns and changes nothing.
 * A failed call leaves nothing behind and may be repeated. */
ge_prof_result ge_prof_init(const char *path);

/* The same, where `text`, if not NULL, is the config itself and `path` is ignored. `options`, if
 * not NULL, is a JSON object whose keys override those of the config's "ge_prof" object. */
ge_prof_result ge_prof_init_with(const char *path, const char *text, const char *options);

/* Ends a capture that ge_prof opened, closes the journal and forgets the config. Loaded models
 * and open devices are remembered. */
void ge_prof_deinit(void);

/* Opens a capture, whatever the config's switch says; without init, with default settings. If a
 * capture is open already, or ge_prof may only listen, it succeeds and the status says so. */
ge_prof_result ge_prof_start(void);

/* Ends a capture that ge_prof opened. Another party's capture is left running. */
void ge_prof_stop(void);

/* Says that the program has opened `device`, by the id it gave aclrtSetDevice. CANN's collectors
 * start recording only once a device is announced. A failure is also logged. For a device that is
 * known already it never waits. */
ge_prof_result ge_prof_device_open(uint32_t device);

/* Says that the program has reset `device`, so that later captures do not announce it. */
void ge_prof_device_close(uint32_t device);

/* ---- Status ---- */

/* Whether L0 task time is being recorded. */
bool ge_prof_enabled(void);

typedef struct ge_prof_status {
    bool recording;        /* between the collector's START and its STOP */
    const char *collector; /* "cann", "cann-nano", "embedded", "direct" or NULL */
    const char *owner;     /* who opened the capture: "self", "other" or NULL */
    const char *output;    /* the folder of the open capture, else of the last one, or NULL */
    const char *journal;   /* the journal's file while it is on, or NULL */
    const char *reason;    /* why nothing, or not everything, is recorded; or NULL */
    uint64_t dropped;      /* records lost by this process; with CANN, a lower bound */
    uint64_t failed_loads; /* in this process, whether or not anything was recording */
} ge_prof_status;

/* A snapshot, to be given to ge_prof_status_free. NULL if memory runs out. */
ge_prof_status *ge_prof_status_get(void);
void ge_prof_status_free(ge_prof_status *status);

/* ---- Models. These work while profiling is off, so that later captures know the models. ---- */

#define GE_PROF_NO_DEVICE (-1)
#define GE_PROF_NO_MODEL_ID UINT32_MAX

/* Call just before loading a model; give the result to ge_prof_load_end. `path` and `name` may be
 * NULL. The model is called `name`, else the file's stem, else the name in its header. With
 * GE_PROF_NO_DEVICE the device is the one last opened by this thread, else the only open one.
 * A file that is missing, cut short or not an OM gets a note, and the load goes ahead. */
uint64_t ge_prof_load_begin(const char *path, const char *name, int32_t device);

/* The same for a model in memory. With no name in its header either, it is called "memory-" and a
 * digest of its bytes. Memory that the host cannot read is harmless. */
uint64_t ge_prof_load_begin_memory(const void *data, size_t size, const char *name, int32_t device);

/* Call just after loading. The load failed if `code` is not 0 or `error` is not NULL. Returns the
 * model's id: `model_id`, or for GE_PROF_NO_MODEL_ID a new one from 0xF0000000 up, which the
 * runtime does not use. Returns GE_PROF_NO_MODEL_ID for a failed or unknown load. */
uint32_t ge_prof_load_end(uint64_t load, uint32_t model_id, int64_t code, const char *error);

/* Reports a load that has succeeded, with no duration. `name` may be NULL. */
void ge_prof_model_report_load(uint32_t model_id, const char *name);

/* Says that `model_id` is at `index` in a loaded bundle. It is called "<the bundle's name>[index]",
 * and is unloaded with the bundle. Saying it again does nothing. */
void ge_prof_model_report_member(uint32_t model_id, uint32_t bundle_id, uint32_t index);

/* Reports an unload. An unknown id is ignored. */
void ge_prof_model_report_unload(uint32_t model_id);

typedef struct ge_prof_model {
    bool loading;        /* the load has begun and not ended */
    uint32_t model_id;   /* GE_PROF_NO_MODEL_ID while loading */
    int32_t device;      /* or GE_PROF_NO_DEVICE */
    int32_t pid;         /* of the process that loaded it: after a fork, the parent */
    const char *name;    /* each of these four may be NULL */
    const char *path;    /* absolute */
    const char *soc;     /* such as "Ascend310P3" */
    const char *note;    /* what is odd about the file */
    int64_t size;        /* bytes, or -1 */
    int64_t start_ns;    /* since the Unix epoch */
    int64_t duration_ns; /* or -1 */
} ge_prof_model;

/* The models that are loaded or loading, oldest first and ended by NULL, to be given to
 * ge_prof_models_free. NULL if memory runs out. */
ge_prof_model **ge_prof_models_get(void);
void ge_prof_models_free(ge_prof_model **models);

/* ---- Markers and executions: host time, for each request ----
 *
 * A range or an execution is recorded when it ends, and only if one capture saw both its ends. The
 * monitor takes one that is never ended for a hang.
 * Text is cut at 1 MB. Where `domain` is NULL it is the one called "default". The macros cost one
 * branch while nothing is recorded, and then do not evaluate their arguments. */

typedef struct ge_prof_domain ge_prof_domain;

/* The domain of that name, which lasts for the process. Past 1,024 domains, new names share one
 * called "(other)". Names are cut at 1,023 bytes. */
ge_prof_domain *ge_prof_domain_get(const char *name);

/* Overrides the config's "domains". A range that has started is still recorded. */
void ge_prof_domain_set_enabled(ge_prof_domain *domain, bool enabled);

/* Records an instant. */
void ge_prof_mark(const ge_prof_domain *domain, const char *text);

/* Returns an id for ge_prof_range_end, or 0 if the range will not be recorded. Past 65,536 open
 * ranges, or 16 MB of their text, the oldest is dropped and counted. */
uint64_t ge_prof_range_start(const ge_prof_domain *domain, const char *text);

/* Ends a range, on any thread. Returns whether it was recorded: an id that is 0, unknown, ended
 * already or from an earlier capture gives false, and does nothing. */
bool ge_prof_range_end(uint64_t range);

/* The same, with a second half that is queued on `stream`, an aclrtStream, and so is stamped by the
 * device when the work before it is done. That needs the direct collector; where it cannot be made,
 * or `stream` is NULL, the host's half is still recorded. End the range with ge_prof_range_end, on
 * a thread that has the stream's context. */
void ge_prof_stream_mark(const ge_prof_domain *domain, const char *text, void *stream);
uint64_t ge_prof_stream_range_start(const ge_prof_domain *domain, const char *text, void *stream);

/* Where a span of time began. Its fields are private, and all zero if it will not be recorded. */
typedef struct ge_prof_span {
    uint64_t stamp;
    uint64_t capture;
} ge_prof_span;

/* These go around one execution of a model. Around an asynchronous call they time its launch, not
 * the device. With CANN's collectors the runtime reports executions itself, and these add failures.
 */
ge_prof_span ge_prof_execute_begin(void);
void ge_prof_execute_end(ge_prof_span span, uint32_t model_id);

/* The same beginning, for the monitor's sake: it can then name the model while it hangs, and show
 * `shapes`, such as "3x512", which may be NULL. */
ge_prof_span ge_prof_execute_begin_with(uint32_t model_id, const char *shapes);

/* The same end, with the outcome: it failed if `code` is not 0 or `error` is not NULL. */
void ge_prof_execute_end_with(ge_prof_span span, uint32_t model_id, int64_t code,
                              const char *error);

/* ---- Requests: counted and explained by the "monitor" option, and ranges in a capture ----
 *
 * `route` is a template such as "POST /infer/{model}", of up to 200 bytes; never a user's data.
 * `id` may be NULL, and is cut at 67 bytes. The loads, executions and ranges that this thread
 * begins from now on belong to the request. Returns 0 if it will not be recorded. */
uint64_t ge_prof_request_begin(const char *route, const char *id);

/* Ends it, on any thread. It failed if `code` is not 0 or `error` is not NULL. */
void ge_prof_request_end(uint64_t request, int64_t code, const char *error);

/* Has this thread work for that request, or with 0 for none. Returns the one before. */
uint64_t ge_prof_request_adopt(uint64_t request);

/* For the macros alone: 0 while no marker can be recorded. */
extern unsigned ge_prof_gate_flags;

#define GE_PROF_MAY_RECORD()                                                                       \
    __builtin_expect(__atomic_load_n(&ge_prof_gate_flags, __ATOMIC_RELAXED) != 0, 0)
#define ge_prof_mark(domain, text) (GE_PROF_MAY_RECORD() ? ge_prof_mark(domain, text) : (void)0)
#define ge_prof_range_start(domain, text)                                                          \
    (GE_PROF_MAY_RECORD() ? ge_prof_range_start(domain, text) : (uint64_t)0)

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
