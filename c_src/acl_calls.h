/* How the module is told of a program's calls to ACL, by the preloaded library and by the Python
 * hooks alike. It is no stable interface: both sides must be of one release. */
#ifndef GE_PROF_ACL_CALLS_H
#define GE_PROF_ACL_CALLS_H

#include "ge_prof.h"

/* A model's file, or its bytes, or its place in a bundle. */
struct ge_prof_private_source {
    const char *path;
    const void *data;
    size_t size;
    bool is_member;
    uint32_t bundle_id, index;
};

/* What a hook keeps from the beginning of a load to its end. */
struct ge_prof_private_acl_load {
    uint64_t number;
    bool is_programs; /* the program, or an outer hook, is reporting it */
};

/* What a call does, and what its `first`, `second` and `answer` are. */
enum ge_prof_private_call_kind {
    GE_PROF_CALL_PLAIN,       /* only its code matters */
    GE_PROF_CALL_LOAD,        /* the same, but `explain_load` holds its text */
    GE_PROF_CALL_RUN,         /* a model and its inputs */
    GE_PROF_CALL_LAUNCH,      /* the same, and the stream as `answer` */
    GE_PROF_CALL_WAIT_STREAM, /* the stream */
    GE_PROF_CALL_WAIT_EVENT,  /* the event */
    GE_PROF_CALL_WAIT_DEVICE,
    GE_PROF_CALL_ASK_STREAM, /* the stream, and as `answer`, whether it is done */
    GE_PROF_CALL_ASK_EVENT,
    GE_PROF_CALL_RECORD,   /* an event and a stream */
    GE_PROF_CALL_FOLLOW,   /* an event, and a stream that is to wait for it */
    GE_PROF_CALL_COPY,     /* its bytes and its direction */
    GE_PROF_CALL_ALLOCATE, /* its bytes, and as `answer`, its address */
    GE_PROF_CALL_FREE,     /* its address */
};

/* A call to ACL, from before it to after. The hook sets it up to `answer`, and zeroes the rest. */
struct ge_prof_private_call {
    const char *name;
    enum ge_prof_private_call_kind kind;
    uint64_t first, second, answer;
    ge_prof_span span; /* of its execution; a hook that reports that by itself may set it */
    uint64_t until;
    uint32_t ticket;
    bool is_programs; /* and not one that CANN, ge_prof or an outer hook's call has made */
};

struct ge_prof_private_acl {
    /* For the preloaded library's first call: defers a start on $GE_PROF_CONFIG, unless the program
     * or the Python hooks have had their say. */
    void (*arm)(void);
    /* While CANN's libraries still stand. */
    void (*before_exit)(void);

    /* aclInit goes before our start, so that a capture which its own config asks for is its own. */
    void (*before_init)(void);
    void (*after_init)(const char *config_path);  /* NULL if it failed, or had none */
    void (*note_config)(const char *config_path); /* the part of that which Python's hooks need */
    void (*finalized)(void);

    /* Around a call that sets a device or creates a context; `context` is 0 for the first kind. */
    uint64_t (*before_open)(void);
    void (*after_open)(uint64_t began_ns, int32_t device, bool with_context, uint64_t context,
                       int64_t code);
    void (*reset)(int32_t device, bool by_force);
    void (*context_set)(uint64_t context);
    void (*context_destroyed)(uint64_t context);

    struct ge_prof_private_acl_load (*before_load)(const struct ge_prof_private_source *source);
    void (*after_load)(struct ge_prof_private_acl_load load, uint32_t model_id, int64_t code);
    /* Before a failed load's end: CANN's text, if the hook has read it, and the device's SoC. */
    void (*explain_load)(uint64_t load, const char *error_text, const char *device_soc);
    /* A hook may read CANN's text only if this says so, and if it also stands in front of the
     * program's own call for that. There it returns what `error_text` makes of CANN's answer. */
    bool (*wants_error_text)(void);
    const char *(*error_text)(const char *fresh);
    /* Whether aclprofFinalize must not reach CANN, which would refuse it and yet free the buffers
     * of our capture. */
    bool (*refuses_prof_finalize)(void);
    /* Before aclprofInit, with true; and after its failure or aclprofFinalize, with false. */
    void (*note_profiler)(bool begins);
    void (*member)(uint32_t model_id, uint32_t bundle_id, uint32_t index);
    /* Another thread's load may be given the id before we hear of its unload. */
    uint64_t (*before_unload)(uint32_t model_id);
    void (*unloaded)(uint32_t model_id, uint64_t load);

    /* These go around each hooked call, nearer to it than those above. Between them, a hook tells
     * of a code that is not 0, with CANN's text if that is wanted. */
    void (*enter)(struct ge_prof_private_call *call);
    bool (*wants_text_of)(const struct ge_prof_private_call *call, int32_t code);
    void (*failed)(struct ge_prof_private_call *call, int32_t code, const char *text);
    void (*leave)(struct ge_prof_private_call *call, int32_t code);
    /* For a hook that reports an execution by itself. It gives back what is left of the span. */
    ge_prof_span (*launched)(ge_prof_span span, uint32_t model_id, uint64_t stream);

    /* As in recorder/acl/datasets.h. `text` has room for 68 bytes. */
    void (*set_shape)(uint64_t dataset, int64_t input, const char *word, const int64_t *dims,
                      size_t count);
    void (*get_shapes)(uint64_t dataset, char *text);
    /* Before a load's end: ONNX Runtime's providers, and those that were asked for. */
    void (*note_providers)(uint64_t load, const char *used, const char *asked);

    /* How many unloads, calls on devices and failures this thread has told of. If that has changed
     * during a call, a hook further in has seen it. */
    uint32_t (*told)(void);
    void (*warn_of_missing)(const char *function);
};

#pragma GCC visibility push(default)
extern const struct ge_prof_private_acl ge_prof_private_acl;
#pragma GCC visibility pop

#endif
