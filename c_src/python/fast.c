/* The module and its functions. */
#include "python/fast.h"

#include <signal.h>

static PyObject *flush_log, *flush_log_aside, *describe_failure;

/* Python runs this on its main thread, between any two bytecodes, where the host's log handlers
 * could deadlock. So it only starts a thread for them, which blocks all signals. */
static int start_flushing(void *Py_UNUSED(nothing))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    PyObject *result = PyObject_CallNoArgs(flush_log_aside);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* The keeper calls this, without the GIL. */
static void nudge(void)
{
    if (Py_IsInitialized())
        Py_AddPendingCall(start_flushing, NULL);
}

bool fast_flush_log_slowly(void)
{
    PyObject *result = PyObject_CallNoArgs(flush_log);
    Py_XDECREF(result);
    return result != NULL;
}

PyObject *fast_import(const char *module, const char *name)
{
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *found = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return found;
}

PyObject *fast_function(const char *name)
{
    return fast_import("ge_prof._in_process._fast", name);
}

PyObject *fast_failure_of(PyObject *outcome)
{
    if (!outcome || outcome == Py_None || (PyLong_CheckExact(outcome) && PyObject_Not(outcome)))
        return NULL;
    PyObject *text = fast_quietly(PyObject_CallFunctionObjArgs(describe_failure, outcome, NULL));
    if (text == Py_None)
        Py_CLEAR(text);
    return text;
}

struct marker_call {
    PyObject *text;
    ge_prof_domain *domain;
    void *stream;
};

/* pyACL gives a stream as an int, and torch_npu as an object with one in `npu_stream`. */
static bool read_stream(PyObject *argument, void **stream)
{
    if (!argument || argument == Py_None)
        return true;
    PyObject *handle = PyObject_HasAttrString(argument, "npu_stream")
                           ? PyObject_GetAttrString(argument, "npu_stream")
                           : PyNumber_Index(argument);
    *stream = handle ? PyLong_AsVoidPtr(handle) : NULL;
    Py_XDECREF(handle);
    return !PyErr_Occurred();
}

/* Wrong types are refused even while nothing is recorded, so that a capture never breaks a server.
 */
static inline bool read_call(const char *function, PyObject *self, PyObject *const *arguments,
                             Py_ssize_t count, PyObject *keywords, struct marker_call *call)
{
    static const char *const of_module[] = {"text", "domain", "stream", NULL};
    static const char *const of_domain[] = {"text", "stream", NULL};
    call->domain = domain_of(self);
    call->stream = NULL;
    if (count == 1 && !keywords)
        return text_check(call->text = arguments[0]);
    PyObject *sorted[3] = {NULL, NULL, NULL};
    bool is_method = call->domain != NULL;
    return arguments_sort(function, is_method ? of_domain : of_module, arguments, count, keywords,
                          sorted) &&
           text_check(call->text = sorted[0]) &&
           read_stream(sorted[is_method ? 1 : 2], &call->stream) &&
           (is_method || domain_resolve(sorted[1], &call->domain));
}

PyObject *fast_mark(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                    PyObject *keywords)
{
    struct marker_call call;
    if (!read_call("mark", self, arguments, count, keywords, &call))
        return NULL;
    if (GE_PROF_MAY_RECORD()) {
        struct text text = text_read(call.text);
        ge_prof_private_mark(call.domain, text.data, text.size, call.stream);
        text_release(text);
    }
    if (!fast_flush_log())
        return NULL;
    Py_RETURN_NONE;
}

PyObject *fast_range(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords)
{
    struct marker_call call;
    return read_call("range", self, arguments, count, keywords, &call)
               ? span_new_range(call.domain, call.text, call.stream)
               : NULL;
}

PyObject *fast_range_start(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                           PyObject *keywords)
{
    struct marker_call call;
    if (!read_call("range_start", self, arguments, count, keywords, &call))
        return NULL;
    struct text text = text_read(call.text);
    uint64_t before = requests_adopt_current();
    uint64_t id = ge_prof_private_range_start(call.domain, text.data, text.size, call.stream);
    requests_restore(before);
    text_release(text);
    return fast_flush_log() ? PyLong_FromUnsignedLongLong(id) : NULL;
}

PyObject *fast_range_end(PyObject *Py_UNUSED(self), PyObject *id)
{
    int overflow = 0;
    long long number = id == Py_None ? 0 : PyLong_AsLongLongAndOverflow(id, &overflow);
    if (number == -1 && PyErr_Occurred())
        return NULL;
    bool recorded = number > 0 && ge_prof_range_end((uint64_t)number);
    return fast_flush_log() ? PyBool_FromLong(recorded) : NULL;
}

/* call_in_turnstile(function, args, kwargs), for the hooks of calls that set a device. */
static PyObject *fast_call_in_turnstile(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                                        Py_ssize_t count)
{
    if (count != 3 || !PyTuple_CheckExact(arguments[1]) || !PyDict_CheckExact(arguments[2]))
        return PyErr_Format(PyExc_TypeError, "this takes a function, a tuple and a dict");
    while (!ge_prof_private_turnstile_enter()) {
        PyThreadState *state = PyEval_SaveThread();
        ge_prof_private_turnstile_wait();
        PyEval_RestoreThread(state);
    }
    PyObject *result = PyObject_Call(arguments[0], arguments[1], arguments[2]);
    ge_prof_private_turnstile_leave();
    return result;
}

static PyObject *fast_keep_forever(PyObject *Py_UNUSED(module), PyObject *object)
{
    Py_INCREF(object);
    Py_RETURN_NONE;
}

enum { KEYWORDS = METH_FASTCALL | METH_KEYWORDS };

static PyMethodDef functions[] = {
    {"mark", FAST_CALL(fast_mark), KEYWORDS,
     "mark(text, domain='default', stream=None)\n--\n\nRecords an instant."},
    {"range", FAST_CALL(fast_range), KEYWORDS,
     "range(text, domain='default', stream=None)\n--\n\n"
     "Times a `with` block, or as a decorator, each call of a function, async or not."},
    {"range_start", FAST_CALL(fast_range_start), KEYWORDS,
     "range_start(text, domain='default', stream=None)\n--\n\n"
     "Starts a range. Returns an id for range_end, or 0 if it will not be recorded."},
    {"range_end", fast_range_end, METH_O,
     "range_end(range_id, /)\n--\n\n"
     "Ends a range, on any thread, and returns whether it was recorded. An unknown id is "
     "harmless."},
    {"execute", FAST_CALL(execution_new), KEYWORDS,
     "execute(model_id)\n--\n\n"
     "Times one execution of a model, in host time: `with execute(id) as run`. It has failed if "
     "it raises, or if `run.code` is set and is not 0."},
    {"domain", FAST_CALL(domain_get), KEYWORDS, "domain(name)\n--\n\nThe Domain of that name."},
    {"call_in_turnstile", FAST_CALL(fast_call_in_turnstile), METH_FASTCALL, NULL},
    {"keep_forever", fast_keep_forever, METH_O, "Adds a reference that is never released."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ge_prof._in_process._fast",
                                 .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__fast(void)
{
    if (!(flush_log = fast_import("ge_prof._in_process.native", "flush_log")) ||
        !(flush_log_aside = fast_import("ge_prof._in_process.native", "flush_log_aside")) ||
        !(describe_failure = fast_import("ge_prof._in_process.errors", "describe_failure")))
        return NULL;
    ge_prof_private_log_queue(nudge);
    PyObject *module = PyModule_Create(&definition);
    if (module && !(domain_add_type(module) && span_add_type(module) &&
                    execution_add_functions(module) && requests_add_functions(module)))
        Py_CLEAR(module);
    return module;
}
