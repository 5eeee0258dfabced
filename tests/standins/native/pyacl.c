/* An `acl` extension module that links ACL, as pyACL does. It builds for any Python 3. */
#define Py_LIMITED_API 0x03060000
#include <Python.h>

#include "acl/acl.h"

#include <pthread.h>

static PyObject *init(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *config = NULL;
    return PyArg_ParseTuple(arguments, "|s", &config) ? PyLong_FromLong(aclInit(config)) : NULL;
}

static PyObject *finalize(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLong(aclFinalize());
}

static PyObject *get_recent_err_msg(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("s", aclGetRecentErrMsg());
}

#define OF_NUMBER(name, function)                                                                  \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *number)                           \
    {                                                                                              \
        return PyLong_FromLong(function((int32_t)PyLong_AsLong(number)));                          \
    }

OF_NUMBER(set_device, aclrtSetDevice)
OF_NUMBER(reset_device, aclrtResetDevice)
static aclError wait_for(int32_t stream)
{
    return aclrtSynchronizeStream((void *)(intptr_t)stream);
}

OF_NUMBER(synchronize_stream, wait_for)
OF_NUMBER(unload, aclmdlUnload)

static PyObject *load_from_file(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    uint32_t id = 0;
    if (!PyArg_ParseTuple(arguments, "s", &path))
        return NULL;
    aclError code = aclmdlLoadFromFile(path, &id);
    return Py_BuildValue("Ii", id, code);
}

static void *run(void *id)
{
    return (void *)(intptr_t)aclmdlExecute((uint32_t)(uintptr_t)id, NULL, NULL);
}

static PyObject *execute(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return PyLong_FromVoidPtr(run(PyLong_AsVoidPtr(PyTuple_GetItem(arguments, 0))));
}

static PyObject *execute_on_thread(PyObject *Py_UNUSED(module), PyObject *id)
{
    pthread_t thread;
    void *code;
    pthread_create(&thread, NULL, run, PyLong_AsVoidPtr(id));
    pthread_join(thread, &code);
    return PyLong_FromVoidPtr(code);
}

static PyMethodDef of_acl[] = {{"init", init, METH_VARARGS, NULL},
                               {"finalize", finalize, METH_NOARGS, NULL},
                               {"get_recent_err_msg", get_recent_err_msg, METH_NOARGS, NULL},
                               {0}};
static PyMethodDef of_rt[] = {{"set_device", set_device, METH_O, NULL},
                              {"reset_device", reset_device, METH_O, NULL},
                              {"synchronize_stream", synchronize_stream, METH_O, NULL},
                              {0}};
static PyMethodDef of_mdl[] = {{"load_from_file", load_from_file, METH_VARARGS, NULL},
                               {"execute", execute, METH_VARARGS, NULL},
                               {"execute_on_thread", execute_on_thread, METH_O, NULL},
                               {"unload", unload, METH_O, NULL},
                               {0}};

static void add_submodule(PyObject *acl, const char *name, PyMethodDef *functions)
{
    PyObject *submodule = PyModule_New(name);
    PyModule_AddFunctions(submodule, functions);
    PyModule_AddObject(acl, name, submodule);
}

PyMODINIT_FUNC PyInit_acl(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "acl", .m_size = -1,
                                     .m_methods = of_acl};
    PyObject *acl = PyModule_Create(&definition);
    add_submodule(acl, "rt", of_rt);
    add_submodule(acl, "mdl", of_mdl);
    return acl;
}
