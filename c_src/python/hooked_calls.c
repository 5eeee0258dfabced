#include "python/hooked_calls.h"

#include "acl_calls.h"
#include "python/execution.h"
#include "python/package.h"
#include "python/pyacl.h"
#include "python/requests.h"
#include "python/span.h"

static void finish(struct span_object *span)
{
    ge_prof_span begun = span->span;
    span->span = (ge_prof_span){0};
    execution_end(span, begun, NULL);
}

/* A new reference to the open execution that a hooked call counts as, or NULL. */
static struct span_object *claim_enclosing(uint32_t model_id, uint32_t count)
{
    struct span_object *span = execution_enclosing();
    enum ge_prof_private_claim claim = span && span->span.capture
                                           ? ge_prof_private_run_claim(&span->run, model_id, count)
                                           : GE_PROF_RUN_IS_ANOTHER;
    if (claim == GE_PROF_RUN_IS_THIS)
        return span;
    if (claim == GE_PROF_RUN_IS_OVER)
        finish(span);
    Py_XDECREF((PyObject *)span);
    return NULL;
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
        execution_begin(span, encloses, inputs, ge_prof_private_execute_begin);
        span->run = (struct ge_prof_private_run){model_id, .is_hooks = true};
        ge_prof_private_run_claim(&span->run, model_id, count);
    }
    return span;
}

/* The last two are pyACL's, and have its hook as the fifth argument. */
enum how { RAISES, ENCLOSES, QUEUES, RETURNS_CODE, LAUNCHES };
enum { INPUTS_PLACE = 1, STREAM_PLACE = 3 };

/* What an extension asks of ACL meanwhile belongs to this context's request. */
static PyObject *call_through(PyObject *const *arguments, ge_prof_span span, enum how how)
{
    uint64_t before = requests_adopt_current();
    PyObject *result =
        how >= RETURNS_CODE
            ? pyacl_call(arguments[4], arguments[1], arguments[2], arguments[3], span)
            : PyObject_Call(arguments[1], arguments[2], arguments[3]);
    requests_restore(before);
    return result;
}

static PyObject *call(PyObject *const *arguments, PyObject *inputs, uint32_t count, enum how how)
{
    if (!PyTuple_CheckExact(arguments[2]) || !PyDict_CheckExact(arguments[3]))
        return PyErr_Format(PyExc_TypeError, "this takes an id, a function, a tuple and a dict");
    struct span_object *span = NULL, *own = NULL;
    if (GE_PROF_MAY_RECORD()) {
        uint32_t model_id = lenient_id(arguments[0]);
        if (!(span = claim_enclosing(model_id, count)))
            span = own = begin_hooked(model_id, count, how == ENCLOSES || how == QUEUES, inputs);
    }
    if (own && how == QUEUES)
        ge_prof_private_execute_queues(own->span);
    if (!span)
        return PyObject_Call(arguments[1], arguments[2], arguments[3]);
    uint32_t hooked_id = span->run.model_id;
    bool has_threads = count != 1; /* as ais_bench's pipelines have */
    span->run.inside++;
    ge_prof_private_hooked(hooked_id, has_threads, 1);
    PyObject *result = call_through(arguments, span->span, how);
    ge_prof_private_hooked(hooked_id, has_threads, -1);
    span->run.inside--;
    PyObject *kind = NULL, *error = NULL, *traceback = NULL;
    if (!result) {
        PyErr_Fetch(&kind, &error, &traceback);
        PyErr_NormalizeException(&kind, &error, &traceback);
    }
    bool is_code = result && how >= RETURNS_CODE && PyLong_Check(result);
    if (!span->failure)
        span->failure = fast_failure_of(is_code ? result : error);
    if (own && how == LAUNCHES && !span->failure)
        own->span = ge_prof_private_acl.launched(own->span, hooked_id,
                                                 pyacl_argument(arguments[2], STREAM_PLACE));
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
    NEEDS(6);
    bool has_inputs = PyTuple_CheckExact(arguments[2]) && PyTuple_Size(arguments[2]) > INPUTS_PLACE;
    PyObject *inputs = has_inputs ? PyTuple_GetItem(arguments[2], INPUTS_PLACE) : NULL;
    return call(arguments, inputs, 1, arguments[5] == Py_True ? LAUNCHES : RETURNS_CODE);
}

static PyObject *call_timed_enclosing(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                      Py_ssize_t count)
{
    NEEDS(6);
    unsigned long executions = PyLong_AsUnsignedLong(arguments[5]);
    return PyErr_Occurred() ? NULL : call(arguments, arguments[4], (uint32_t)executions, ENCLOSES);
}

static PyObject *call_timed_queueing(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                     Py_ssize_t count)
{
    NEEDS(5);
    return call(arguments, arguments[4], 1, QUEUES);
}

static PyObject *begin_batch(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                             Py_ssize_t count)
{
    NEEDS(3);
    struct span_object *span = (struct span_object *)span_new_execution(lenient_id(arguments[0]));
    if (span && !execution_set_requests(span, arguments[2]))
        Py_CLEAR(span);
    if (span) {
        execution_begin(span, false, arguments[1], ge_prof_private_execute_begin);
        span->run.is_hooks = true;
    }
    return (PyObject *)span;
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

bool hooked_calls_add_functions(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"call_timed", FAST_CALL(call_timed), METH_FASTCALL, NULL},
        {"call_timed_for_code", FAST_CALL(call_timed_for_code), METH_FASTCALL, NULL},
        {"call_timed_enclosing", FAST_CALL(call_timed_enclosing), METH_FASTCALL, NULL},
        {"call_timed_queueing", FAST_CALL(call_timed_queueing), METH_FASTCALL, NULL},
        {"begin_batch", FAST_CALL(begin_batch), METH_FASTCALL, NULL},
        {"begin_execution", FAST_CALL(begin_execution), METH_FASTCALL, NULL},
        {"expect_hooked_calls", execution_expect_hooked_calls, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
