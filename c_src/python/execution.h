/* The beginning and the end of an execution, in the object that `span` makes for it. */
#ifndef GE_PROF_PYTHON_EXECUTION_H
#define GE_PROF_PYTHON_EXECUTION_H

#include "python/base.h"

struct span_object {
    PyObject_HEAD PyObject *(*call)(PyObject *, PyObject *const *, size_t, PyObject *);
    PyObject *text; /* NULL for an execution */
    ge_prof_domain *domain;
    void *stream;
    ge_prof_span span; /* with a stream, its `capture` holds the id of an open range instead */
    struct outer *outer;

    /* The rest is an execution's. */
    uint32_t model_id;
    PyObject *ids; /* bytes with the hashes of its requests' ids; or NULL */
    struct ge_prof_private_run run;
    PyObject *code, *failure; /* as the program set it; the text of a hooked call's. Or NULL */
};

/* Where `encloses` is true, a hooked call within it may count as this same execution. `inputs` is a
 * dict or a list of arrays, the handle of a dataset, the shapes as text, or NULL. */
void execution_begin(struct span_object *self, bool encloses, PyObject *inputs,
                     ge_prof_span (*begin_span)(uint32_t, const char *));
void execution_end(struct span_object *self, ge_prof_span span, PyObject *error);

/* From an iterable of ids, or None. Returns false with an exception set. */
bool execution_set_requests(struct span_object *self, PyObject *requests);

/* A new reference to the latest execution that encloses the running code, or NULL. */
struct span_object *execution_enclosing(void);
/* Takes the ContextVar that is to hold that. Until a loader is hooked there is none, so that other
 * programs do not pay for it. */
PyObject *execution_expect_hooked_calls(PyObject *module, PyObject *variable);

static inline uint32_t to_model_id(long long number)
{
    return number >= 0 && number <= UINT32_MAX ? (uint32_t)number : GE_PROF_NO_MODEL_ID;
}

#endif
