/* An `acl` with pyACL's shape: one extension, whose submodules have one reference too few. */
#undef _GNU_SOURCE
#include <Python.h>
#include <stdbool.h>

static PyObject *succeed(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    return PyLong_FromLong(0);
}

static bool add(PyObject *acl, const char *full_name, PyMethodDef *functions)
{
    PyObject *borrowed = PyImport_AddModule(full_name);
    return borrowed && PyModule_AddFunctions(borrowed, functions) == 0 &&
           PyModule_AddObject(acl, full_name + strlen("acl."), borrowed) == 0;
}

PyMODINIT_FUNC PyInit_acl(void)
{
    static PyMethodDef top[] = {{"init", succeed, METH_VARARGS, NULL}, {0}},
                       rt[] = {{"set_device", succeed, METH_VARARGS, NULL}, {0}},
                       mdl[] = {{"execute", succeed, METH_VARARGS, NULL}, {0}},
                       prof[] = {{"finalize", succeed, METH_VARARGS, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "acl", .m_size = -1,
                                     .m_methods = top};
    PyObject *acl = PyModule_Create(&definition);
    return acl && add(acl, "acl.rt", rt) && add(acl, "acl.mdl", mdl) && add(acl, "acl.prof", prof)
               ? acl
               : NULL;
}
