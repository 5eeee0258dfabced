#include "python/domain.h"

#include "python/arguments.h"
#include "python/package.h"

#include <structmember.h>

enum { MAX_REMEMBERED = 2048 };

struct domain_object {
    PyObject_HEAD ge_prof_domain *domain;
    PyObject *name;
};

static PyTypeObject *domain_type;
static PyObject *by_name;

ge_prof_domain *domain_of(PyObject *self)
{
    return Py_IS_TYPE(self, domain_type) ? ((struct domain_object *)self)->domain : NULL;
}

static PyObject *domain_named(PyObject *name)
{
    if (!PyUnicode_CheckExact(name) && !PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError, "a domain's name must be str, not %R", Py_TYPE(name));
    PyObject *known = PyDict_GetItemWithError(by_name, name);
    if (known || PyErr_Occurred())
        return new_reference(known);
    struct domain_object *object = PyObject_New(struct domain_object, domain_type);
    if (!object)
        return NULL;
    struct text text = text_read(name);
    object->domain = ge_prof_private_domain_get(text.data, text.size);
    object->name = new_reference(name);
    text_release(text);
    if (PyDict_Size(by_name) < MAX_REMEMBERED &&
        PyDict_SetItem(by_name, name, (PyObject *)object) < 0)
        Py_CLEAR(object);
    return (PyObject *)object;
}

bool domain_resolve(PyObject *argument, ge_prof_domain **domain)
{
    *domain = argument ? domain_of(argument) : NULL;
    if (!argument || argument == Py_None || *domain)
        return true;
    PyObject *object = domain_named(argument);
    if (!object)
        return false;
    *domain = domain_of(object);
    Py_DECREF(object);
    return true;
}

PyObject *domain_get(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords)
{
    static const char *const names[] = {"name", NULL};
    PyObject *name;
    return arguments_sort("domain", names, arguments, count, keywords, &name) ? domain_named(name)
                                                                              : NULL;
}

static PyObject *enable(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    ge_prof_domain_set_enabled(domain_of(self), true);
    Py_RETURN_NONE;
}

static PyObject *disable(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    ge_prof_domain_set_enabled(domain_of(self), false);
    Py_RETURN_NONE;
}

static PyObject *is_enabled(PyObject *self, void *Py_UNUSED(context))
{
    return PyBool_FromLong(ge_prof_private_domain_is_enabled(domain_of(self)));
}

static PyObject *represent(PyObject *self)
{
    return PyUnicode_FromFormat("ge_prof.domain(%R)", ((struct domain_object *)self)->name);
}

static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("N(O)", fast_function("domain"), ((struct domain_object *)self)->name);
}

static void destroy(PyObject *self)
{
    Py_DECREF(((struct domain_object *)self)->name);
    PyObject_Free(self);
    Py_DECREF(domain_type);
}

bool domain_add_type(PyObject *module, PyMethodDef *markers)
{
    enum { OWN = 3, MARKERS = 4 };
    static PyMethodDef methods[OWN + MARKERS + 1] = {
        {"enable", enable, METH_NOARGS, "Records its markers, whatever the config says."},
        {"disable", disable, METH_NOARGS, "Ignores its markers, but for ranges that have begun."},
        {"__reduce__", reduce, METH_NOARGS, NULL},
    };
    memcpy(methods + OWN, markers, MARKERS * sizeof *markers);
    static PyMemberDef members[] = {
        {"name", T_OBJECT, offsetof(struct domain_object, name), READONLY, NULL}, {0}};
    static PyGetSetDef properties[] = {{.name = "enabled", .get = is_enabled}, {0}};
    static PyType_Slot slots[] = {
        {Py_tp_doc, "A named group of markers that can be switched. See ge_prof.domain."},
        {Py_tp_methods, methods},
        {Py_tp_members, members},
        {Py_tp_getset, properties},
        {Py_tp_repr, represent},
        {Py_tp_new, arguments_refuse_new},
        {Py_tp_dealloc, destroy},
        {0},
    };
    static PyType_Spec spec = {"ge_prof.Domain", sizeof(struct domain_object), 0,
                               Py_TPFLAGS_DEFAULT | IMMUTABLE_TYPE, slots};
    domain_type = (PyTypeObject *)PyType_FromSpec(&spec);
    by_name = domain_type ? PyDict_New() : NULL;
    return by_name && PyModule_AddType(module, domain_type) == 0;
}
