#include "python/shapes.h"

enum { MAX_INPUTS = 4, MAX_DIGITS = 20 };

struct writer {
    char *at, *end;
};

static void add_number(struct writer *out, char before, unsigned long long number)
{
    char digits[MAX_DIGITS + 1], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    if (before)
        *--first = before;
    size_t size = (size_t)(digits + sizeof digits - first);
    if (size > (size_t)(out->end - out->at))
        out->end = out->at;
    else
        out->at = mempcpy(out->at, first, size);
}

static void add_shape(struct writer *out, PyObject *input, bool is_first)
{
    static PyObject *name;
    name = name ? name : fast_quietly(PyUnicode_InternFromString("shape"));
    PyObject *shape = name ? fast_quietly(PyObject_GetAttr(input, name)) : NULL;
    bool is_tuple = shape && PyTuple_Check(shape);
    Py_ssize_t rank = is_tuple                       ? PyTuple_Size(shape)
                      : shape && PyList_Check(shape) ? PyList_Size(shape)
                                                     : 0;
    for (Py_ssize_t i = 0; i < rank; i++) {
        PyObject *size = is_tuple ? PyTuple_GetItem(shape, i) : PyList_GetItem(shape, i);
        if (PyLong_CheckExact(size))
            add_number(out,
                       (char)(i          ? 'x'
                              : is_first ? '\0'
                                         : ','),
                       PyLong_AsUnsignedLongLongMask(size));
    }
    Py_XDECREF(shape);
}

void shapes_describe(PyObject *inputs, char text[SHAPES_SIZE])
{
    struct writer out = {text, text + SHAPES_SIZE - 1};
    Py_ssize_t place = 0;
    for (int taken = 0; taken < MAX_INPUTS; taken++) {
        PyObject *input = NULL;
        if (PyDict_Check(inputs))
            PyDict_Next(inputs, &place, NULL, &input);
        else if (PyList_Check(inputs) && taken < PyList_Size(inputs))
            input = PyList_GetItem(inputs, taken);
        if (!new_reference(input))
            break;
        add_shape(&out, input, out.at == text);
        Py_DECREF(input);
    }
    *out.at = '\0';
}
