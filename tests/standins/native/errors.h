/* For the stand-in's own libraries: adds a line to this thread's errors. */
#ifndef STANDIN_ERRORS_H
#define STANDIN_ERRORS_H

__attribute__((visibility("default"), format(printf, 1, 2))) void standin_fail(const char *format,
                                                                               ...);

#endif
