#include "python/requests.h"

#include "python/arguments.h"
#include "python/package.h"

#include "core/base/clocks.h"

#define LEAST_COLLECTION_NS (100 * NS_PER_US)

static PyObject *get_current; /* of the ContextVar that holds the current request */

uint64_t requests_current(void)
{
    PyObject *current = get_current ? fast_quietly(PyObject_CallNoArgs(get_current)) : NULL;
    uint64_t request = current ? PyLong_AsUnsignedLongLongMask(current) : 0;
    Py_XDECREF(current);
    return request;
}

uint64_t requests_adopt_current(void)
{
    uint64_t request = ge_prof_private_is_monitoring() ? requests_current() : 0;
    return request ? ge_prof_private_request_lend(request) : UINT64_MAX;
}

bool requests_hash(PyObject *id, uint32_t *hash)
{
    PyObject *made =
        PyUnicode_CheckExact(id) || PyBytes_Check(id) ? new_reference(id) : PyObject_Str(id);
    if (!made)
        return false;
    struct text text = text_read(made);
    *hash = ge_prof_private_id_hash(text.data, text.size);
    text_release(text);
    Py_DECREF(made);
    return true;
}

/* From checked text, or None. */
static struct text text_or_none(PyObject *text)
{
    return text == Py_None ? (struct text){0} : text_read(text);
}

static bool check_texts(PyObject *const *texts, int count)
{
    for (int i = 0; i < count; i++)
        if (texts[i] != Py_None && !text_check(texts[i]))
            return false;
    return true;
}

static uint64_t ns_of(PyObject *seconds)
{
    double number = PyFloat_AsDouble(seconds);
    return number > 0 ? (uint64_t)(number * (double)NS_PER_S) : 0;
}

static PyObject *begin(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(3);
    uint64_t ago_ns = ns_of(arguments[2]);
    if (PyErr_Occurred() || !check_texts(arguments, 2))
        return NULL;
    struct text route = text_or_none(arguments[0]), id = text_or_none(arguments[1]);
    uint64_t request = ge_prof_private_request_begin(route.data, id.data, ago_ns);
    text_release(route);
    text_release(id);
    return PyLong_FromUnsignedLongLong(request);
}

static PyObject *join(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(2);
    if (!check_texts(arguments, 2))
        return NULL;
    struct text route = text_or_none(arguments[0]), id = text_or_none(arguments[1]);
    uint64_t request = ge_prof_private_request_join(route.data, id.data);
    text_release(route);
    text_release(id);
    return PyLong_FromUnsignedLongLong(request);
}

static PyObject *chunk(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(2);
    uint64_t request = PyLong_AsUnsignedLongLong(arguments[0]), ago_ns = ns_of(arguments[1]);
    if (PyErr_Occurred())
        return NULL;
    ge_prof_private_request_chunk(request, ago_ns);
    Py_RETURN_NONE;
}

static PyObject *id_hash(PyObject *Py_UNUSED(module), PyObject *id)
{
    uint32_t hash = 0;
    return requests_hash(id, &hash) ? PyLong_FromUnsignedLong(hash) : NULL;
}

static PyObject *name(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(3);
    uint64_t request = PyLong_AsUnsignedLongLong(arguments[0]);
    if (PyErr_Occurred() || !check_texts(arguments + 1, 2))
        return NULL;
    struct text route = text_or_none(arguments[1]), id = text_or_none(arguments[2]);
    bool is_open = ge_prof_private_request_name(request, route.data, id.data);
    text_release(route);
    text_release(id);
    return PyBool_FromLong(is_open);
}

static PyObject *give(void (*take)(uint64_t, const char *, size_t), PyObject *const *arguments)
{
    uint64_t request = PyLong_AsUnsignedLongLong(arguments[0]);
    if (PyErr_Occurred() || !text_check(arguments[1]))
        return NULL;
    struct text bytes = text_read(arguments[1]);
    take(request, bytes.data, bytes.size);
    text_release(bytes);
    Py_RETURN_NONE;
}

static PyObject *trace(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(2);
    return give(ge_prof_private_request_trace, arguments);
}

static PyObject *set_note(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(2);
    return give(ge_prof_private_request_note, arguments);
}

static PyObject *end(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(2);
    uint64_t request = PyLong_AsUnsignedLongLong(arguments[0]);
    if (PyErr_Occurred() || !check_texts(arguments + 1, 1))
        return NULL;
    struct text failure = text_or_none(arguments[1]);
    ge_prof_private_request_end(request, failure.data);
    text_release(failure);
    return fast_flush_log() ? new_reference(Py_None) : NULL;
}

static PyObject *note(enum ge_prof_private_cause cause, PyObject *const *arguments, PyObject *beat)
{
    uint64_t request = PyLong_AsUnsignedLongLong(arguments[0]), ns = ns_of(arguments[1]);
    uint64_t ticket = beat ? PyLong_AsUnsignedLongLong(beat) : 0;
    if (PyErr_Occurred())
        return NULL;
    ge_prof_private_note(cause, request, ns, ticket);
    Py_RETURN_NONE;
}

static PyObject *note_stall(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                            Py_ssize_t count)
{
    NEEDS(3);
    return note(GE_PROF_STALL, arguments, arguments[2]);
}

static PyObject *note_wait(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                           Py_ssize_t count)
{
    NEEDS(2);
    return note(GE_PROF_WAIT_FOR_THREAD, arguments, NULL);
}

/* In C, since a signal's exception would be lost in a callback that ran bytecode. */
static PyObject *on_collection(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                               Py_ssize_t count)
{
    static uint64_t began_ns;
    NEEDS(2);
    uint64_t now = clock_raw_ns();
    bool is_start = PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0;
    if (!is_start && began_ns && now - began_ns >= LEAST_COLLECTION_NS)
        ge_prof_private_note(GE_PROF_COLLECTION, requests_current(), now - began_ns, 0);
    began_ns = is_start ? now : 0;
    Py_RETURN_NONE;
}

static PyObject *is_monitoring(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(ge_prof_private_is_monitoring());
}

static PyObject *follow_requests(PyObject *Py_UNUSED(module), PyObject *variable)
{
    get_current = PyObject_GetAttrString(variable, "get");
    return get_current ? new_reference(Py_None) : NULL;
}

bool requests_add_functions(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"request_begin", FAST_CALL(begin), METH_FASTCALL, NULL},
        {"request_join", FAST_CALL(join), METH_FASTCALL, NULL},
        {"request_chunk", FAST_CALL(chunk), METH_FASTCALL, NULL},
        {"request_note", FAST_CALL(set_note), METH_FASTCALL, NULL},
        {"id_hash", id_hash, METH_O, NULL},
        {"request_name", FAST_CALL(name), METH_FASTCALL, NULL},
        {"request_trace", FAST_CALL(trace), METH_FASTCALL, NULL},
        {"request_end", FAST_CALL(end), METH_FASTCALL, NULL},
        {"note_stall", FAST_CALL(note_stall), METH_FASTCALL, NULL},
        {"note_wait", FAST_CALL(note_wait), METH_FASTCALL, NULL},
        {"on_collection", FAST_CALL(on_collection), METH_FASTCALL, NULL},
        {"is_monitoring", is_monitoring, METH_NOARGS, NULL},
        {"follow_requests", follow_requests, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
