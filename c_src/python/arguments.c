#include "python/arguments.h"

static Py_ssize_t place_of(PyObject *keyword, const char *const *names)
{
    for (Py_ssize_t place = 0; names[place]; place++)
        if (PyUnicode_CompareWithASCIIString(keyword, names[place]) == 0)
            return place;
    return -1;
}

bool arguments_sort(const char *function, const char *const *names, PyObject *const *arguments,
                    Py_ssize_t count, PyObject *keywords, PyObject **out)
{
    Py_ssize_t most = 0;
    for (; names[most]; most++)
        out[most] = most < count ? arguments[most] : NULL;
    if (count > most) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %zd positional arguments", function,
                     most);
        return false;
    }
    for (Py_ssize_t i = 0, given = keywords ? PyTuple_Size(keywords) : 0; i < given; i++) {
        PyObject *keyword = PyTuple_GetItem(keywords, i);
        Py_ssize_t place = place_of(keyword, names);
        if (place < 0 || out[place]) {
            PyErr_Format(PyExc_TypeError, "%s() got an unexpected or repeated argument %R",
                         function, keyword);
            return false;
        }
        out[place] = arguments[count + i];
    }
    if (!out[0])
        PyErr_Format(PyExc_TypeError, "%s() needs the argument '%s'", function, names[0]);
    return out[0] != NULL;
}

PyObject *arguments_refuse_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                               PyObject *Py_UNUSED(keywords))
{
    return PyErr_Format(PyExc_TypeError, "cannot create instances of %R", type);
}

bool text_check_slowly(PyObject *text)
{
    if (PyUnicode_Check(text) || PyBytes_Check(text))
        return true;
    PyErr_Format(PyExc_TypeError, "a marker's text must be str or bytes, not %R", Py_TYPE(text));
    return false;
}

struct text text_read(PyObject *text)
{
    Py_ssize_t size = 0;
    PyObject *owner = NULL;
    if (PyUnicode_CheckExact(text) || PyUnicode_Check(text)) {
        const char *data = PyUnicode_AsUTF8AndSize(text, &size);
        if (data)
            return (struct text){data, (size_t)size, NULL};
        PyErr_Clear(); /* a lone surrogate, which the library will replace */
        text = owner = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass");
    }
    if (text)
        return (struct text){PyBytes_AsString(text), (size_t)PyBytes_Size(text), owner};
    PyErr_Clear();
    return (struct text){"", 0, NULL};
}
