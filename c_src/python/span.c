/* What `range` and `execute` return: a context manager and a decorator. Its state is its own, not
 * its thread's, so tasks that take turns on a thread cannot mix up their spans. */
#include "python/fast.h"

/* Where the outer uses began, while one object is entered several times at once. */
struct outer {
    ge_prof_span span;
    struct outer *next;
};

struct span_object {
    PyObject_HEAD PyObject *text; /* NULL for an execution */
    ge_prof_domain *domain;
    uint32_t model_id;
    ge_prof_span span;
    struct outer *outer;
};

static PyTypeObject *span_type;

static PyObject *make(PyObject *text, ge_prof_domain *domain, uint32_t model_id)
{
    struct span_object *self = PyObject_New(struct span_object, span_type);
    if (!self)
        return NULL;
    Py_XINCREF(text);
    self->text = text;
    self->domain = domain;
    self->model_id = model_id;
    self->span = (ge_prof_span){0};
    self->outer = NULL;
    return (PyObject *)self;
}

PyObject *span_new_range(ge_prof_domain *domain, PyObject *text)
{
    return make(text, domain, GE_PROF_NO_MODEL_ID);
}

PyObject *span_new_execution(uint32_t model_id)
{
    return make(NULL, NULL, model_id);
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
    while (self->outer)
        pop(self);
    Py_XDECREF(self->text);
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
    if (GE_PROF_MAY_RECORD())
        self->span =
            self->text ? ge_prof_private_span_begin(self->domain) : ge_prof_execute_begin();
    Py_RETURN_NONE;
}

static PyObject *leave(PyObject *object, PyObject *const *Py_UNUSED(exception),
                       Py_ssize_t Py_UNUSED(count))
{
    struct span_object *self = (struct span_object *)object;
    ge_prof_span span = self->span;
    pop(self);
    if (span.capture && self->text) {
        struct text text = text_read(self->text);
        ge_prof_private_span_end(span, self->domain, text.data, text.size);
        text_release(text);
    } else if (span.capture) {
        ge_prof_execute_end(span, self->model_id);
    }
    if (!fast_flush_log())
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *fresh(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    struct span_object *self = (struct span_object *)object;
    return make(self->text, self->domain, self->model_id);
}

static PyObject *decorate(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", NULL};
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O", names, &function))
        return NULL;
    PyObject *module = PyImport_ImportModule("ge_prof._decorate");
    PyObject *result =
        module ? PyObject_CallMethod(module, "decorate", "OO", self, function) : NULL;
    Py_XDECREF(module);
    return result;
}

bool span_add_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"__enter__", enter, METH_NOARGS, NULL},
        {"__exit__", FAST_CALL(leave), METH_FASTCALL, NULL},
        {"_fresh", fresh, METH_NOARGS, "Another like it, not entered."},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Times a block, or as a decorator, each call of a function."},
        {Py_tp_methods, methods},
        {Py_tp_call, decorate},
        {Py_tp_dealloc, destroy},
        {0},
    };
    static PyType_Spec spec = {
        "ge_prof._fast.Span", sizeof(struct span_object), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE, slots};
    span_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return span_type && PyModule_AddType(module, span_type) == 0;
}
