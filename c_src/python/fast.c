/* The module and its functions. */
#include "python/arguments.h"
#include "python/domain.h"
#include "python/execution.h"
#include "python/hooked_calls.h"
#include "python/package.h"
#include "python/pyacl.h"
#include "python/requests.h"
#include "python/span.h"
#include "python/stacks.h"

static PyObject *fast_execute(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                              Py_ssize_t count, PyObject *keywords)
{
    static const char *const names[] = {"model_id", "requests", NULL};
    PyObject *given[] = {count == 1 && !keywords ? arguments[0] : NULL, NULL};
    if (!*given && !arguments_sort("execute", names, arguments, count, keywords, given))
        return NULL;
    PyObject *id = *given;
    int overflow = 0;
    long long number =
        id == Py_None ? GE_PROF_NO_MODEL_ID : PyLong_AsLongLongAndOverflow(id, &overflow);
    if (number == -1 && PyErr_Occurred())
        return NULL;
    PyObject *span = span_new_execution(to_model_id(number));
    if (span && given[1] && !execution_set_requests((struct span_object *)span, given[1]))
        Py_CLEAR(span);
    return span;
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

static PyObject *fast_mark(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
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

static PyObject *fast_range(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords)
{
    struct marker_call call;
    return read_call("range", self, arguments, count, keywords, &call)
               ? span_new_range(call.domain, call.text, call.stream)
               : NULL;
}

static PyObject *fast_range_start(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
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

static PyObject *fast_range_end(PyObject *Py_UNUSED(self), PyObject *id)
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
    {"execute", FAST_CALL(fast_execute), KEYWORDS,
     "execute(model_id, requests=None)\n--\n\n"
     "Times one execution of a model, in host time: `with execute(id) as run`. It has failed if "
     "it raises, or if `run.code` is set and is not 0. `requests` are the ids of those that a "
     "batch serves, in any process."},
    {"domain", FAST_CALL(domain_get), KEYWORDS, "domain(name)\n--\n\nThe Domain of that name."},
    {"call_in_turnstile", FAST_CALL(fast_call_in_turnstile), METH_FASTCALL, NULL},
    {"keep_forever", fast_keep_forever, METH_O, "Adds a reference that is never released."},
    {0},
};

static PyMethodDef of_domains[] = {
    {"mark", FAST_CALL(fast_mark), KEYWORDS, "ge_prof.mark, in this domain."},
    {"range", FAST_CALL(fast_range), KEYWORDS, "ge_prof.range, in this domain."},
    {"range_start", FAST_CALL(fast_range_start), KEYWORDS, "ge_prof.range_start, in this domain."},
    {"range_end", fast_range_end, METH_O, "ge_prof.range_end."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ge_prof._in_process._fast",
                                 .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__fast(void)
{
    if (!fast_find_package())
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && !(domain_add_type(module, of_domains) && span_add_type(module) &&
                    hooked_calls_add_functions(module) && requests_add_functions(module) &&
                    stacks_add_functions(module) && pyacl_add_functions(module)))
        Py_CLEAR(module);
    return module;
}
