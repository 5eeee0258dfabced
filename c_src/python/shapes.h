/* The shapes of an execution's inputs, as text. Nothing else of them is looked at. */
#ifndef GE_PROF_PYTHON_SHAPES_H
#define GE_PROF_PYTHON_SHAPES_H

#include "python/base.h"

/* Such as "3x512,3x512", for the first few that have a shape. It raises nothing. */
enum { SHAPES_SIZE = 68 };
void shapes_describe(PyObject *inputs, char text[SHAPES_SIZE]);

#endif
