#include "python/package.h"

#include <signal.h>

static PyObject *flush_log, *flush_log_aside, *describe_failure;

/* Python runs this on its main thread, between any two bytecodes, where the host's log handlers
 * could deadlock. So it only starts a thread for them, which blocks all signals. */
static int start_flushing(void *Py_UNUSED(nothing))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    PyObject *result = PyObject_CallNoArgs(flush_log_aside);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* The keeper calls this, without the GIL. */
static void nudge(void)
{
    if (Py_IsInitialized())
        Py_AddPendingCall(start_flushing, NULL);
}

bool fast_flush_log_slowly(void)
{
    PyObject *result = PyObject_CallNoArgs(flush_log);
    Py_XDECREF(result);
    return result != NULL;
}

PyObject *fast_import(const char *module, const char *name)
{
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *found = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return found;
}

PyObject *fast_function(const char *name)
{
    return fast_import("ge_prof._in_process._fast", name);
}

PyObject *fast_failure_of(PyObject *outcome)
{
    if (!outcome || outcome == Py_None || (PyLong_CheckExact(outcome) && PyObject_Not(outcome)))
        return NULL;
    PyObject *text = fast_quietly(PyObject_CallFunctionObjArgs(describe_failure, outcome, NULL));
    if (text == Py_None)
        Py_CLEAR(text);
    return text;
}

bool fast_find_package(void)
{
    if (!(flush_log = fast_import("ge_prof._in_process.native", "flush_log")) ||
        !(flush_log_aside = fast_import("ge_prof._in_process.native", "flush_log_aside")) ||
        !(describe_failure = fast_import("ge_prof._in_process.errors", "describe_failure")))
        return false;
    ge_prof_private_log_queue(nudge);
    return true;
}
