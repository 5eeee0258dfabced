#include "python/pyacl.h"

#include "acl_calls.h"
#include "python/arguments.h"
#include "python/package.h"
#include "python/requests.h"

enum { NAME, KIND, FIRST, FACTOR, SECOND, DONE, READ, HOOK_SIZE };

static uint64_t number_of(PyObject *object)
{
    uint64_t number = object ? PyLong_AsUnsignedLongLongMask(object) : 0;
    if (number == UINT64_MAX && PyErr_Occurred()) {
        PyErr_Clear();
        return 0;
    }
    return number;
}

uint64_t pyacl_argument(PyObject *args, Py_ssize_t place)
{
    return place >= 0 && place < PyTuple_Size(args) ? number_of(PyTuple_GetItem(args, place)) : 0;
}

static Py_ssize_t field(PyObject *hook, int which)
{
    return PyLong_AsSsize_t(PyTuple_GetItem(hook, which));
}

static void tell_of_failure(struct ge_prof_private_call *call, int32_t code, PyObject *read)
{
    bool reads = read != Py_None && ge_prof_private_acl.wants_text_of(call, code);
    PyObject *message = reads ? fast_quietly(PyObject_CallNoArgs(read)) : NULL;
    struct text text = message && PyUnicode_Check(message) ? text_read(message) : (struct text){0};
    ge_prof_private_acl.failed(call, code, text.data);
    text_release(text);
    Py_XDECREF(message);
}

/* It is the result, or the last of a tuple whose first is the answer. */
static int32_t code_in(PyObject *result, uint64_t *answer)
{
    Py_ssize_t size = PyTuple_CheckExact(result) ? PyTuple_Size(result) : 0;
    PyObject *code = size ? PyTuple_GetItem(result, size - 1) : result;
    if (size > 1 && PyLong_Check(PyTuple_GetItem(result, 0)))
        *answer = number_of(PyTuple_GetItem(result, 0));
    return PyLong_Check(code) ? (int32_t)number_of(code) : 0;
}

PyObject *pyacl_call(PyObject *hook, PyObject *function, PyObject *args, PyObject *kwargs,
                     ge_prof_span span)
{
    enum { REFUSED = 100000 }; /* for an exception: it never reached ACL */
    struct ge_prof_private_call call = {PyBytes_AsString(PyTuple_GetItem(hook, NAME)),
                                        (enum ge_prof_private_call_kind)field(hook, KIND),
                                        pyacl_argument(args, field(hook, FIRST)),
                                        pyacl_argument(args, field(hook, SECOND)), .span = span};
    call.first *= field(hook, FACTOR) < 0 ? 1 : pyacl_argument(args, field(hook, FACTOR));
    ge_prof_private_acl.enter(&call);
    PyObject *result = PyObject_Call(function, args, kwargs);
    uint64_t answer = UINT64_MAX;
    int32_t code = result ? code_in(result, &answer) : REFUSED;
    if (call.kind == GE_PROF_CALL_ASK_STREAM || call.kind == GE_PROF_CALL_ASK_EVENT)
        call.answer = answer == (uint64_t)field(hook, DONE);
    else if (call.kind == GE_PROF_CALL_ALLOCATE && answer != UINT64_MAX)
        call.answer = answer;
    if (result && code)
        tell_of_failure(&call, code, PyTuple_GetItem(hook, READ));
    ge_prof_private_acl.leave(&call, code);
    return result;
}

static PyObject *call_acl(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(4);
    if (!PyTuple_CheckExact(arguments[0]) || PyTuple_Size(arguments[0]) != HOOK_SIZE ||
        !PyTuple_CheckExact(arguments[2]) || !PyDict_CheckExact(arguments[3]))
        return PyErr_Format(PyExc_TypeError, "this takes a hook, a function, a tuple and a dict");
    uint64_t before = requests_adopt_current();
    PyObject *result =
        pyacl_call(arguments[0], arguments[1], arguments[2], arguments[3], (ge_prof_span){0});
    requests_restore(before);
    if (result && !fast_flush_log())
        Py_CLEAR(result);
    return result;
}

bool pyacl_add_functions(PyObject *module)
{
    static PyMethodDef functions[] = {{"call_acl", FAST_CALL(call_acl), METH_FASTCALL, NULL}, {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
