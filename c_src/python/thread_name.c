#include "python/thread_name.h"

#include "python/arguments.h"

__thread uint32_t thread_named_in;

/* By looking in the threading module, since its functions would run bytecode, and make an object
 * for a thread that it does not know. */
void thread_name_tell(void)
{
    PyObject *threading = PyDict_GetItemString(PyImport_GetModuleDict(), "threading");
    PyObject *all = threading ? fast_quietly(PyObject_GetAttrString(threading, "_active")) : NULL;
    PyObject *id = all ? fast_quietly(PyLong_FromUnsignedLong(PyThread_get_thread_ident())) : NULL;
    PyObject *thread = id && PyDict_Check(all) ? PyDict_GetItem(all, id) : NULL;
    PyObject *name = thread ? fast_quietly(PyObject_GetAttrString(thread, "_name")) : NULL;
    if (name && PyUnicode_Check(name) &&
        PyUnicode_CompareWithASCIIString(name, "MainThread") != 0) {
        struct text text = text_read(name);
        ge_prof_private_name_thread(text.data ? text.data : "");
        text_release(text);
    }
    Py_XDECREF(name);
    Py_XDECREF(id);
    Py_XDECREF(all);
}
