/* ge_prof._in_process._fast: the calls that a server makes for each request.
 *
 * It is written by hand because cffi gives up the GIL on every call, after which a busy process
 * can take milliseconds to get it back. Nothing here gives it up unless it has to wait, and it
 * guards all state here. */
#ifndef GE_PROF_FAST_H
#define GE_PROF_FAST_H

#undef _GNU_SOURCE /* Python.h defines it again */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "module/private.h"

/* In the limited API from Python 3.10. Python 3.9 has them too, with the same meaning. */
#ifndef METH_FASTCALL
#define METH_FASTCALL 0x0080
#endif
PyAPI_FUNC(const char *) PyUnicode_AsUTF8AndSize(PyObject *text, Py_ssize_t *size);
#define IMMUTABLE_TYPE (1UL << 8) /* which 3.9 ignores */

static inline PyObject *new_reference(PyObject *object)
{
    Py_XINCREF(object);
    return object;
}

/* For a call of our own whose failure must not reach the program. */
static inline PyObject *fast_quietly(PyObject *result)
{
    if (!result)
        PyErr_Clear();
    return result;
}

#define NEEDS(wanted)                                                                              \
    if (count != (wanted))                                                                         \
    return PyErr_Format(PyExc_TypeError, "this takes %d arguments", wanted)

#define FAST_CALL(function) (PyCFunction)(void (*)(void))(function)

/* ---- arguments.c ---- */

/* Sorts a fast call's arguments into `out`, in the order of `names`, which ends with NULL. The
 * first is required; those not given are NULL. Returns false with an exception set. */
bool arguments_sort(const char *function, const char *const *names, PyObject *const *arguments,
                    Py_ssize_t count, PyObject *keywords, PyObject **out);

/* The tp_new of a type whose objects only our functions make. */
PyObject *arguments_refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords);

bool text_check_slowly(PyObject *text);

/* Whether it is str or bytes; if not, an exception is set. */
static inline bool text_check(PyObject *text)
{
    return PyUnicode_CheckExact(text) || text_check_slowly(text);
}

/* The bytes of checked text, valid until text_release. Never fails: no memory gives no text. */
struct text {
    const char *data;
    size_t size;
    PyObject *owner;
};

struct text text_read(PyObject *text);

static inline void text_release(struct text text)
{
    Py_XDECREF(text.owner);
}

/* ---- thread_name.c ---- */

extern __thread uint32_t thread_named_in; /* a capture */
void thread_name_tell(void);

static inline void thread_name_for(ge_prof_span span)
{
    uint32_t capture = (uint32_t)span.capture;
    if (capture && capture != thread_named_in) {
        thread_named_in = capture;
        thread_name_tell();
    }
}

/* ---- domain.c ---- */

/* From a name, a Domain, None or NULL. Returns false with an exception set. */
bool domain_resolve(PyObject *argument, ge_prof_domain **domain);
PyObject *domain_get(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords);
bool domain_add_type(PyObject *module);

/* ---- span.c ---- */

struct span_object {
    PyObject_HEAD PyObject *(*call)(PyObject *, PyObject *const *, size_t, PyObject *);
    PyObject *text; /* NULL for an execution */
    ge_prof_domain *domain;
    void *stream;
    ge_prof_span span; /* with a stream, its `capture` holds the id of an open range instead */
    struct outer *outer;

    /* The rest is an execution's. */
    uint32_t model_id;
    struct run {
        uint32_t model_id, count;
        bool is_hooks;   /* and not the program's own */
        bool is_claimed; /* a hooked call has been counted as this execution */
        unsigned inside; /* and is under way, on this thread */
        unsigned long thread;
    } run;
    PyObject *code, *failure; /* as the program set it; the text of a hooked call's. Or NULL */
};

PyObject *span_new_range(ge_prof_domain *domain, PyObject *text, void *stream);
PyObject *span_new_execution(uint32_t model_id);
bool span_add_type(PyObject *module);

/* ---- execution.c ---- */

/* Of the program's own block. A hooked call within it counts as this same execution. */
void execution_begin(struct span_object *self);
void execution_end(struct span_object *self, ge_prof_span span, PyObject *error);
PyObject *execution_new(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords);
/* Adds the functions that the hooks use. */
bool execution_add_functions(PyObject *module);

/* ---- requests.c ---- */

/* These go around a call that begins work, which then belongs to this context's request. */
uint64_t requests_adopt_current(void);

static inline void requests_restore(uint64_t before)
{
    if (before != UINT64_MAX)
        ge_prof_request_adopt(before);
}

/* The request that the running code works for, or 0. */
uint64_t requests_current(void);
bool requests_add_functions(PyObject *module);

/* ---- shapes.c ---- */

/* Such as "3x512,3x512", for the first few that have a shape. It raises nothing. */
enum { SHAPES_SIZE = 64 };
void shapes_describe(PyObject *inputs, char text[SHAPES_SIZE]);

/* ---- fast.c ---- */

/* The module's functions, and with `self` a Domain, that type's methods. */
PyObject *fast_mark(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                    PyObject *keywords);
PyObject *fast_range(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords);
PyObject *fast_range_start(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                           PyObject *keywords);
PyObject *fast_range_end(PyObject *self, PyObject *id);

/* A new reference to one of the module's functions, or NULL with an exception set. */
PyObject *fast_function(const char *name);

/* A new reference to what a module has under that name, or NULL with an exception set. */
PyObject *fast_import(const char *module, const char *name);

/* The text of the failure that an exception or a code stands for, or NULL. It raises nothing. */
PyObject *fast_failure_of(PyObject *outcome);

/* The domain that `self` stands for, if it is a Domain; else NULL. */
ge_prof_domain *domain_of(PyObject *self);

/* Passes on messages that the library has queued. Returns false with an exception set. */
bool fast_flush_log_slowly(void);

static inline bool fast_flush_log(void)
{
    return !__atomic_load_n(&ge_prof_private_log_waiting, __ATOMIC_RELAXED) ||
           fast_flush_log_slowly();
}

#endif
