#include "python/execution.h"

#include "acl_calls.h"
#include "python/arguments.h"
#include "python/package.h"
#include "python/requests.h"
#include "python/shapes.h"
#include "python/thread_name.h"

static PyObject *get_enclosing, *set_enclosing;

void execution_begin(struct span_object *self, bool encloses, PyObject *inputs,
                     ge_prof_span (*begin_span)(uint32_t, const char *))
{
    Py_CLEAR(self->code);
    if (!GE_PROF_MAY_RECORD())
        return;
    self->run = (struct ge_prof_private_run){.model_id = self->model_id, .count = 1};
    if (encloses && set_enclosing)
        Py_XDECREF(fast_quietly(PyObject_CallFunctionObjArgs(set_enclosing, self, NULL)));
    char shapes[SHAPES_SIZE];
    bool has_shapes = inputs && ge_prof_private_is_monitoring();
    if (has_shapes && PyLong_CheckExact(inputs))
        ge_prof_private_acl.get_shapes(PyLong_AsUnsignedLongLongMask(inputs), shapes);
    else if (has_shapes && PyUnicode_CheckExact(inputs))
        (void)snprintf(shapes, sizeof shapes, "%s", text_read(inputs).data);
    else if (has_shapes)
        shapes_describe(inputs, shapes);
    uint64_t before = requests_adopt_current();
    self->span = begin_span(self->model_id, has_shapes && *shapes ? shapes : NULL);
    requests_restore(before);
    if (self->ids)
        ge_prof_private_execute_for(self->span, (const uint32_t *)PyBytes_AsString(self->ids),
                                    (uint32_t)PyBytes_Size(self->ids) / sizeof(uint32_t));
    thread_name_for(self->span);
}

bool execution_set_requests(struct span_object *self, PyObject *requests)
{
    if (!requests || requests == Py_None)
        return true;
    if (PyUnicode_Check(requests) || PyBytes_Check(requests))
        return PyErr_Format(PyExc_TypeError, "requests must be a list of ids, not one id");
    uint32_t hashes[GE_PROF_MAX_BATCH], count = 0;
    PyObject *items = PyObject_GetIter(requests);
    for (PyObject *id;
         items && count < GE_PROF_MAX_BATCH && !PyErr_Occurred() && (id = PyIter_Next(items));) {
        count += id != Py_None && requests_hash(id, &hashes[count]);
        Py_DECREF(id);
    }
    Py_XDECREF(items);
    if (!PyErr_Occurred())
        self->ids = PyBytes_FromStringAndSize((char *)hashes, count * (Py_ssize_t)sizeof *hashes);
    return self->ids;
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

struct span_object *execution_enclosing(void)
{
    PyObject *found = get_enclosing ? fast_quietly(PyObject_CallNoArgs(get_enclosing)) : NULL;
    if (found == Py_None)
        Py_CLEAR(found);
    return (struct span_object *)found;
}

PyObject *execution_expect_hooked_calls(PyObject *Py_UNUSED(module), PyObject *variable)
{
    if (!get_enclosing && (set_enclosing = PyObject_GetAttrString(variable, "set")))
        get_enclosing = PyObject_GetAttrString(variable, "get");
    return get_enclosing ? new_reference(Py_None) : NULL;
}
