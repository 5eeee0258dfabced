/* Executions: a program's own `execute` blocks, and the loaders' calls that the hooks time. */
#include "python/fast.h"

#define FIRST_OWN_ID 0xF0000000u

/* The methods of a ContextVar with the latest execution that may enclose a hooked call. They are
 * NULL until a loader is hooked, so that other programs do not pay for it. */
static PyObject *get_enclosing, *set_enclosing;

static uint32_t to_model_id(long long number)
{
    return number >= 0 && number <= UINT32_MAX ? (uint32_t)number : GE_PROF_NO_MODEL_ID;
}

PyObject *execution_new(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords)
{
    static const char *const names[] = {"model_id", NULL};
    PyObject *id = count == 1 && !keywords ? arguments[0] : NULL;
    if (!id && !arguments_sort("execute", names, arguments, count, keywords, &id))
        return NULL;
    int overflow = 0;
    long long number =
        id == Py_None ? GE_PROF_NO_MODEL_ID : PyLong_AsLongLongAndOverflow(id, &overflow);
    if (number == -1 && PyErr_Occurred())
        return NULL;
    return span_new_execution(to_model_id(number));
}

/* Where `encloses` is true, a hooked call within it counts as this same execution. `inputs` is a
 * dict or a list of arrays, or NULL. */
static void begin(struct span_object *self, bool encloses, PyObject *inputs,
                  ge_prof_span (*begin_span)(uint32_t, const char *))
{
    Py_CLEAR(self->code);
    if (!GE_PROF_MAY_RECORD())
        return;
    self->run = (struct run){.model_id = self->model_id, .count = 1};
    if (encloses && set_enclosing)
        Py_XDECREF(fast_quietly(PyObject_CallFunctionObjArgs(set_enclosing, self, NULL)));
    char shapes[SHAPES_SIZE];
    bool has_shapes = inputs && ge_prof_private_is_monitoring();
    if (has_shapes)
        shapes_describe(inputs, shapes);
    uint64_t before = requests_adopt_current();
    self->span = begin_span(self->model_id, has_shapes ? shapes : NULL);
    requests_restore(before);
    thread_name_for(self->span);
}

void execution_begin(struct span_object *self)
{
    begin(self, true, NULL, ge_prof_execute_begin_with);
}

void execution_end(struct span_object *self, ge_prof_span span, PyObject *error)
{
    PyObject *failure = fast_failure_of(error && error != Py_None ? error : self->code);
    if (failure && !self->failure && error && error != Py_None && requests_current()) {
        Py_DECREF(failure); /* the message of a handler's own exception may quote its user */
        failure = fast_quietly(PyObject_GetAttrString((PyObject *)Py_TYPE(error), "__name__"));
    }
    PyObject *cause = failure ? failure : self->failure;
    struct text text = cause ? text_read(cause) : (struct text){0};
    ge_prof_private_execute_end(span, self->run.model_id,
                                cause && self->run.count ? 1 : self->run.count,
                                self->run.count ? text.data : NULL, !self->run.is_hooks);
    text_release(text);
    Py_XDECREF(failure);
    Py_CLEAR(self->failure);
}

/* A program may give a session an id of its own choosing, and so only ids of one kind can differ.
 */
static bool may_be_one_model(uint32_t id, uint32_t other)
{
    return id == other || id == GE_PROF_NO_MODEL_ID || other == GE_PROF_NO_MODEL_ID ||
           (id >= FIRST_OWN_ID) != (other >= FIRST_OWN_ID);
}

static void finish(struct span_object *span)
{
    ge_prof_span begun = span->span;
    span->span = (ge_prof_span){0};
    execution_end(span, begun, NULL);
}

/* The open execution that a hooked call counts as, or NULL. A block with several such calls stands
 * for the first, and so ends when the second begins. */
static struct span_object *claim_enclosing(uint32_t model_id, uint32_t count)
{
    PyObject *found = get_enclosing ? fast_quietly(PyObject_CallNoArgs(get_enclosing)) : NULL;
    struct span_object *span = found == Py_None ? NULL : (struct span_object *)found;
    bool fits = span && span->span.capture && may_be_one_model(span->run.model_id, model_id);
    unsigned long thread = PyThread_get_thread_ident();
    if (fits && span->run.is_claimed && !span->run.inside)
        finish(span);
    if (!fits || (span->run.is_claimed && !(span->run.inside && span->run.thread == thread))) {
        Py_XDECREF(found);
        return NULL;
    }
    if (!span->run.is_claimed)
        span->run.count = count;
    if (span->run.model_id == GE_PROF_NO_MODEL_ID)
        span->run.model_id = model_id;
    span->run.is_claimed = true;
    span->run.thread = thread;
    return span;
}

/* In a hook, an id that is not one is the loader's to refuse. */
static uint32_t lenient_id(PyObject *id)
{
    int overflow = 0;
    long long number = id == Py_None ? -1 : PyLong_AsLongLongAndOverflow(id, &overflow);
    if (number == -1)
        PyErr_Clear();
    return to_model_id(number);
}

static struct span_object *begin_hooked(uint32_t model_id, uint32_t count, bool encloses,
                                        PyObject *inputs)
{
    struct span_object *span = (struct span_object *)fast_quietly(span_new_execution(model_id));
    if (span) {
        begin(span, encloses, inputs, ge_prof_private_execute_begin);
        span->run = (struct run){model_id, count, .is_claimed = true, .is_hooks = true,
                                 .thread = PyThread_get_thread_ident()};
    }
    return span;
}

enum how { RAISES, RETURNS_CODE, ENCLOSES };

static PyObject *call(PyObject *const *arguments, PyObject *inputs, uint32_t count, enum how how)
{
    if (!PyTuple_CheckExact(arguments[2]) || !PyDict_CheckExact(arguments[3]))
        return PyErr_Format(PyExc_TypeError, "this takes an id, a function, a tuple and a dict");
    struct span_object *span = NULL, *own = NULL;
    if (GE_PROF_MAY_RECORD()) {
        uint32_t model_id = lenient_id(arguments[0]);
        if (!(span = claim_enclosing(model_id, count)))
            span = own = begin_hooked(model_id, count, how == ENCLOSES, inputs);
    }
    if (!span)
        return PyObject_Call(arguments[1], arguments[2], arguments[3]);
    uint32_t covered = span->run.model_id;
    bool has_threads = count != 1; /* as ais_bench's pipelines have */
    span->run.inside++;
    ge_prof_private_cover(covered, has_threads, 1);
    PyObject *result = PyObject_Call(arguments[1], arguments[2], arguments[3]);
    ge_prof_private_cover(covered, has_threads, -1);
    span->run.inside--;
    PyObject *kind = NULL, *error = NULL, *traceback = NULL;
    if (!result) {
        PyErr_Fetch(&kind, &error, &traceback);
        PyErr_NormalizeException(&kind, &error, &traceback);
    }
    bool is_code = result && how == RETURNS_CODE && PyLong_Check(result);
    if (!span->failure)
        span->failure = fast_failure_of(is_code ? result : error);
    if (own)
        finish(own);
    Py_DECREF(span);
    if (!result)
        PyErr_Restore(kind, error, traceback);
    else if (!fast_flush_log())
        Py_CLEAR(result);
    return result;
}

static PyObject *call_timed(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                            Py_ssize_t count)
{
    NEEDS(5);
    return call(arguments, arguments[4], 1, RAISES);
}

static PyObject *call_timed_for_code(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                     Py_ssize_t count)
{
    NEEDS(4);
    return call(arguments, NULL, 1, RETURNS_CODE);
}

static PyObject *call_timed_enclosing(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                      Py_ssize_t count)
{
    NEEDS(6);
    unsigned long executions = PyLong_AsUnsignedLong(arguments[5]);
    return PyErr_Occurred() ? NULL : call(arguments, arguments[4], (uint32_t)executions, ENCLOSES);
}

static PyObject *begin_execution(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                 Py_ssize_t count)
{
    NEEDS(2);
    uint32_t model_id = lenient_id(arguments[0]);
    if (!GE_PROF_MAY_RECORD())
        Py_RETURN_NONE;
    /* It outlasts a block around it, which then counts for nothing. */
    Py_XDECREF((PyObject *)claim_enclosing(model_id, 0));
    PyObject *span = (PyObject *)begin_hooked(model_id, 1, false, arguments[1]);
    return span ? span : new_reference(Py_None);
}

static PyObject *expect_hooked_calls(PyObject *Py_UNUSED(module), PyObject *variable)
{
    if (!get_enclosing && (set_enclosing = PyObject_GetAttrString(variable, "set")))
        get_enclosing = PyObject_GetAttrString(variable, "get");
    return get_enclosing ? new_reference(Py_None) : NULL;
}

bool execution_add_functions(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"call_timed", FAST_CALL(call_timed), METH_FASTCALL, NULL},
        {"call_timed_for_code", FAST_CALL(call_timed_for_code), METH_FASTCALL, NULL},
        {"call_timed_enclosing", FAST_CALL(call_timed_enclosing), METH_FASTCALL, NULL},
        {"begin_execution", FAST_CALL(begin_execution), METH_FASTCALL, NULL},
        {"expect_hooked_calls", expect_hooked_calls, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
