#include "python/stacks.h"

#include "python/gil.h"

#include <pthread.h>

enum { MAX_AT_ONCE = 256, ID_SIZE = 68, ANY = -1, NEVER = INT_MAX - 1 };

static PyObject *take_all;

static bool place(const struct ge_prof_private_unplaced *unplaced, PyObject *answer)
{
    struct ge_prof_private_stacks found;
    if (!answer ||
        !PyArg_ParseTuple(answer, "y#y#y#bbI", &found.stack.data, &found.stack.size,
                          &found.holder.data, &found.holder.size, &found.others.data,
                          &found.others.size, &found.place, &found.earlier_place, &found.worker))
        return false;
    ge_prof_private_place(unplaced, &found);
    return true;
}

static PyObject *ask(const struct ge_prof_private_unplaced *all, int count)
{
    PyObject *questions = PyList_New(count);
    for (int i = 0; questions && i < count; i++) {
        const struct ge_prof_private_unplaced *one = &all[i];
        PyObject *question = Py_BuildValue("IIIKKbbbb", one->ticket, one->thread, one->first_thread,
                                           one->pthread, one->gil_holder, one->is_open,
                                           one->is_beat, one->is_inside, one->is_locked);
        if (!question || PyList_SetItem(questions, i, question) != 0)
            Py_CLEAR(questions);
    }
    PyObject *answers = questions ? PyObject_CallFunctionObjArgs(take_all, questions, NULL) : NULL;
    Py_XDECREF(questions);
    return answers;
}

static const char *take_failure(void)
{
    static char text[200];
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback);
    PyObject *name = kind ? fast_quietly(PyObject_Repr(error ? error : kind)) : NULL;
    const char *words = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    (void)snprintf(text, sizeof text, "%s", words ? words : "");
    Py_XDECREF(name);
    Py_XDECREF(kind);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return *text ? text : NULL;
}

/* A collection here would run the program's finalizers on our thread, and in some releases of
 * Python one inside sys._current_frames deadlocks. The program may run meanwhile, and often turns
 * the collector off and on; so this moves its threshold instead, if that is `from`. It returns the
 * threshold that it found, or 0. */
static long move_threshold(long from, long to)
{
    PyObject *gc = PyDict_GetItemString(PyImport_GetModuleDict(), "gc");
    PyObject *all = gc ? fast_quietly(PyObject_CallMethod(gc, "get_threshold", NULL)) : NULL;
    long found = all ? PyLong_AsLong(PyTuple_GetItem(all, 0)) : 0;
    Py_XDECREF(all);
    if (found && (from == ANY ? found != to : found == from))
        Py_XDECREF(fast_quietly(PyObject_CallMethod(gc, "set_threshold", "l", to)));
    return found;
}

static const char *take_stacks(enum ge_prof_private_turn turn)
{
    static __thread bool keeps_state; /* making one for each turn would double its cost */
    if (!Py_IsInitialized())
        return NULL;
    if (turn == GE_PROF_ONLY_TURN)
        gil_queue();
    PyGILState_STATE state = gil_take_now();
    if (turn == GE_PROF_NEXT_TURN && !keeps_state)
        PyGILState_Ensure();
    if (turn == GE_PROF_LAST_TURN && keeps_state)
        PyGILState_Release(PyGILState_LOCKED);
    keeps_state = turn == GE_PROF_NEXT_TURN;
    long threshold = move_threshold(ANY, NEVER);
    struct ge_prof_private_unplaced all[MAX_AT_ONCE], next = {0};
    int count = 0;
    for (; count < MAX_AT_ONCE && ge_prof_private_next_unplaced(&next); next.place++)
        all[count++] = next;
    PyObject *answers = count ? ask(all, count) : NULL;
    for (int i = 0; i < count; i++)
        if (!answers || !place(&all[i], PyList_GetItem(answers, i)))
            ge_prof_private_place(&all[i], &(struct ge_prof_private_stacks){0});
    Py_XDECREF(answers);
    const char *failure = take_failure();
    if (threshold != NEVER)
        move_threshold(NEVER, threshold);
    gil_let_go(state);
    return failure;
}

static PyObject *take_stacks_with(PyObject *Py_UNUSED(module), PyObject *function)
{
    static struct ge_prof_private_python python = {.take_stacks = take_stacks};
    take_all = new_reference(function);
    gil_find(&python);
    ge_prof_private_set_python(&python);
    Py_RETURN_NONE;
}

/* A frame that is held keeps its variables alive past its return, and frees them on our thread.
 * The program can tell, and torch.export then fails. So frames are read here, where the GIL cannot
 * change hands. This takes `frame` over, and gives its positions, innermost first, and an id that
 * is the same for as long as its outermost frame is. */
static PyObject *walk(PyObject *frame)
{
    enum { CODE, LINE, INSTRUCTION, CALLER, NAMES };
    static const char *const TEXTS[] = {"f_code", "f_lineno", "f_lasti", "f_back"};
    static PyObject *names[NAMES];
    PyObject *positions = frame ? PyList_New(0) : NULL;
    void *outermost = NULL;
    while (positions && frame != Py_None) {
        PyObject *values[NAMES] = {0};
        for (int i = 0; i < NAMES && !PyErr_Occurred(); i++)
            if (names[i] || (names[i] = PyUnicode_InternFromString(TEXTS[i])))
                values[i] = PyObject_GetAttr(frame, names[i]);
        PyObject *position = Py_BuildValue("NNN", values[CODE], values[LINE], values[INSTRUCTION]);
        if (!position || !values[CALLER] || PyList_Append(positions, position) != 0)
            Py_CLEAR(positions);
        Py_XDECREF(position);
        outermost = frame;
        Py_DECREF(frame);
        frame = values[CALLER];
    }
    Py_XDECREF(frame);
    return positions ? Py_BuildValue("NK", positions, (unsigned long long)(uintptr_t)outermost)
                     : NULL;
}

static PyObject *walk_threads(PyObject *Py_UNUSED(module), PyObject *wanted)
{
    PyObject *ask_python = PySys_GetObject("_current_frames"), *identity, *frame;
    PyObject *all = ask_python ? PyObject_CallNoArgs(ask_python) : PyDict_New();
    for (Py_ssize_t place = 0; all && PyDict_Next(all, &place, &identity, &frame);) {
        PyObject *found = PySet_Contains(wanted, identity) > 0 ? walk(new_reference(frame))
                                                               : new_reference(Py_None);
        if (!found || PyErr_Occurred() || PyDict_SetItem(all, identity, found) != 0)
            Py_CLEAR(all);
        Py_XDECREF(found);
    }
    return all;
}

static PyObject *walk_greenlet(PyObject *Py_UNUSED(module), PyObject *greenlet)
{
    return walk(PyObject_GetAttrString(greenlet, "gr_frame"));
}

static PyObject *request_move(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                              Py_ssize_t count)
{
    NEEDS(2);
    ge_prof_private_request_move(PyLong_AsUnsignedLongLongMask(arguments[0]),
                                 arguments[1] == Py_True);
    return PyErr_Occurred() ? NULL : new_reference(Py_None);
}

static PyObject *request_id(PyObject *Py_UNUSED(module), PyObject *request)
{
    char id[ID_SIZE] = "";
    ge_prof_private_request_id(PyLong_AsUnsignedLongLongMask(request), id);
    return PyErr_Occurred() ? NULL : PyUnicode_DecodeUTF8(id, (Py_ssize_t)strlen(id), "replace");
}

static PyObject *beat(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    NEEDS(2);
    uint64_t last = PyLong_AsUnsignedLongLongMask(arguments[0]);
    return PyErr_Occurred()
               ? NULL
               : PyLong_FromUnsignedLongLong(ge_prof_private_beat(last, arguments[1] == Py_True));
}

static PyObject *this_thread(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("KI", (unsigned long long)pthread_self(), ge_prof_private_thread_id());
}

bool stacks_add_functions(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"take_stacks_with", take_stacks_with, METH_O, NULL},
        {"walk_threads", walk_threads, METH_O, NULL},
        {"walk_greenlet", walk_greenlet, METH_O, NULL},
        {"request_move", FAST_CALL(request_move), METH_FASTCALL, NULL},
        {"request_id", request_id, METH_O, NULL},
        {"beat", FAST_CALL(beat), METH_FASTCALL, NULL},
        {"this_thread", this_thread, METH_NOARGS, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
