/* The number of elements in an array. */
#ifndef GE_PROF_ARRAYS_H
#define GE_PROF_ARRAYS_H

#define COUNT(array) (sizeof(array) / sizeof *(array))

#endif
