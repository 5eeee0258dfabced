#include "python/span.h"

#include "python/arguments.h"
#include "python/execution.h"
#include "python/package.h"
#include "python/requests.h"
#include "python/thread_name.h"

#include <structmember.h>

/* In the limited API from Python 3.12; earlier versions have them too, with the same meaning. */
#define HAS_VECTORCALL (1UL << 11)
#define VECTORCALL_FLAG ((size_t)1 << (8 * sizeof(size_t) - 1))
typedef PyObject *vectorcall_fn(PyObject *, PyObject *const *, size_t, PyObject *);

/* Where the outer uses began, while one object is entered several times at once. */
struct outer {
    ge_prof_span span;
    struct outer *next;
};

static PyTypeObject *span_type;
static vectorcall_fn call;

static PyObject *make(PyObject *text, ge_prof_domain *domain, void *stream, uint32_t model_id)
{
    struct span_object *self = PyObject_New(struct span_object, span_type);
    if (!self)
        return NULL;
    Py_XINCREF(text);
    self->call = call;
    self->text = text;
    self->domain = domain;
    self->stream = stream;
    self->model_id = model_id;
    self->span = (ge_prof_span){0};
    self->outer = NULL;
    self->ids = self->code = self->failure = NULL;
    return (PyObject *)self;
}

PyObject *span_new_range(ge_prof_domain *domain, PyObject *text, void *stream)
{
    return make(text, domain, stream, GE_PROF_NO_MODEL_ID);
}

PyObject *span_new_execution(uint32_t model_id)
{
    return make(NULL, NULL, NULL, model_id);
}

static void pop(struct span_object *self)
{
    struct outer *outer = self->outer;
    self->span = outer ? outer->span : (ge_prof_span){0};
    if (outer) {
        self->outer = outer->next;
        PyMem_Free(outer);
    }
}

static void destroy(PyObject *object)
{
    struct span_object *self = (struct span_object *)object;
    for (; self->span.capture || self->outer; pop(self))
        if (!self->stream)
            ge_prof_private_span_abandon(self->span);
    Py_XDECREF(self->text);
    Py_XDECREF(self->ids);
    Py_XDECREF(self->code);
    Py_XDECREF(self->failure);
    PyObject_Free(self);
    Py_DECREF(span_type);
}

static PyObject *enter(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    struct span_object *self = (struct span_object *)object;
    if (self->span.capture || self->outer) {
        struct outer *outer = PyMem_Malloc(sizeof *outer);
        if (!outer)
            return PyErr_NoMemory();
        *outer = (struct outer){self->span, self->outer};
        self->outer = outer;
        self->span = (ge_prof_span){0};
    }
    if (!self->text) {
        execution_begin(self, true, NULL, ge_prof_execute_begin_with);
        return new_reference(object);
    }
    if (!GE_PROF_MAY_RECORD())
        Py_RETURN_NONE;
    struct text text = text_read(self->text);
    uint64_t before = requests_adopt_current();
    if (self->stream)
        self->span.capture =
            ge_prof_private_range_start(self->domain, text.data, text.size, self->stream);
    else
        self->span = ge_prof_private_span_begin(self->domain, text.data, text.size);
    requests_restore(before);
    text_release(text);
    if (!self->stream)
        thread_name_for(self->span);
    Py_RETURN_NONE;
}

static PyObject *leave(PyObject *object, PyObject *const *exception, Py_ssize_t count)
{
    struct span_object *self = (struct span_object *)object;
    ge_prof_span span = self->span;
    pop(self);
    if (self->stream) {
        ge_prof_range_end(span.capture);
    } else if (span.capture && self->text) {
        struct text text = text_read(self->text);
        ge_prof_private_span_end(span, self->domain, text.data, text.size);
        text_release(text);
    } else if (span.capture) {
        execution_end(self, span, count > 1 ? exception[1] : NULL);
    }
    if (!fast_flush_log())
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *fresh(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    struct span_object *self = (struct span_object *)object;
    PyObject *another = make(self->text, self->domain, self->stream, self->model_id);
    if (another)
        ((struct span_object *)another)->ids = new_reference(self->ids);
    return another;
}

/* A stream's handle means nothing in another process, so a pickle leaves it out. */
static PyObject *reduce(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    struct span_object *self = (struct span_object *)object;
    if (!self->text)
        return Py_BuildValue("N(I)", fast_function("execute"), self->model_id);
    return Py_BuildValue("N(Os)", fast_function("range"), self->text,
                         ge_prof_private_domain_name(self->domain));
}

static PyObject *decorate(PyObject *self, PyObject *function)
{
    PyObject *late = fast_import("ge_prof._in_process.late_imports", "late");
    PyObject *module =
        late ? PyObject_CallFunction(late, "s", "ge_prof._in_process.decorate") : NULL;
    Py_XDECREF(late);
    PyObject *result =
        module ? PyObject_CallMethod(module, "decorate", "OO", self, function) : NULL;
    Py_XDECREF(module);
    return result;
}

/* A `with` statement would make two bound methods, which costs a third of its time. So a span is
 * its own __enter__ and __exit__, and tells those calls and a decorator's apart by their length. */
static PyObject *call(PyObject *self, PyObject *const *arguments, size_t count, PyObject *keywords)
{
    enum { ENTER = 0, DECORATE = 1, EXIT = 3 };
    count &= ~VECTORCALL_FLAG;
    if (count == ENTER && !keywords)
        return enter(self, NULL);
    if (count == EXIT && !keywords)
        return leave(self, arguments, EXIT);
    if (count == DECORATE && !keywords)
        return decorate(self, arguments[0]);
    PyErr_SetString(PyExc_TypeError, "a span decorates one function");
    return NULL;
}

static PyObject *call_with_tuple(PyObject *self, PyObject *tuple, PyObject *keywords)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    PyObject *first[] = {count ? PyTuple_GetItem(tuple, 0) : NULL,
                         count > 1 ? PyTuple_GetItem(tuple, 1) : NULL};
    return call(self, first, (size_t)count, keywords && PyDict_Size(keywords) ? keywords : NULL);
}

/* The descriptor that does that. Asked of the class, as by ExitStack, it gives the real method. */
struct shortcut {
    PyObject_HEAD PyObject *method;
};

static PyObject *shortcut_get(PyObject *self, PyObject *span, PyObject *Py_UNUSED(type))
{
    return new_reference(span && span != Py_None ? span : ((struct shortcut *)self)->method);
}

static bool add_shortcuts(void)
{
    static const char *const names[] = {"__enter__", "__exit__"};
    static PyType_Slot slots[] = {
        {Py_tp_descr_get, shortcut_get}, {Py_tp_new, arguments_refuse_new}, {0}};
    static PyType_Spec spec = {"ge_prof._in_process._fast.Shortcut", sizeof(struct shortcut), 0,
                               Py_TPFLAGS_DEFAULT, slots};
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(&spec);
    bool added = type != NULL;
    for (int i = 0; added && i < 2; i++) {
        struct shortcut *shortcut = PyObject_New(struct shortcut, type);
        added = shortcut &&
                (shortcut->method = PyObject_GetAttrString((PyObject *)span_type, names[i])) &&
                PyObject_SetAttrString((PyObject *)span_type, names[i], (PyObject *)shortcut) == 0;
        Py_XDECREF((PyObject *)shortcut);
    }
    Py_XDECREF((PyObject *)type);
    return added;
}

bool span_add_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"__enter__", enter, METH_NOARGS, NULL},
        {"__exit__", FAST_CALL(leave), METH_FASTCALL, NULL},
        {"_fresh", fresh, METH_NOARGS, "Another like it, not entered."},
        {"__copy__", fresh, METH_NOARGS, NULL},
        {"__deepcopy__", fresh, METH_O, NULL},
        {"__reduce__", reduce, METH_NOARGS, NULL},
        {0},
    };
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(struct span_object, call), READONLY, NULL},
        {"code", T_OBJECT, offsetof(struct span_object, code), 0,
         "Set it to an execution's return code. Anything but 0 or None is a failure."},
        {0}};
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Times a block, or as a decorator, each call of a function."},
        {Py_tp_methods, methods},
        {Py_tp_members, members},
        {Py_tp_call, call_with_tuple},
        {Py_tp_new, arguments_refuse_new},
        {Py_tp_dealloc, destroy},
        {0},
    };
    static PyType_Spec spec = {"ge_prof._in_process._fast.Span", sizeof(struct span_object), 0,
                               Py_TPFLAGS_DEFAULT | HAS_VECTORCALL, slots};
    span_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return span_type && add_shortcuts() && PyModule_AddType(module, span_type) == 0;
}
