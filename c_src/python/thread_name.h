/* Tells the module what Python calls this thread, once in each capture. */
#ifndef GE_PROF_PYTHON_THREAD_NAME_H
#define GE_PROF_PYTHON_THREAD_NAME_H

#include "python/base.h"

extern __thread uint32_t thread_named_in; /* a capture */
void thread_name_tell(void);

static inline void thread_name_for(ge_prof_span span)
{
    uint32_t capture = (uint32_t)span.capture;
    if (capture && capture != thread_named_in) {
        thread_named_in = capture;
        thread_name_tell();
    }
}

#endif
