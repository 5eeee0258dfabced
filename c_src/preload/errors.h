/* CANN's text for a failure, which the hooks read and the program still gets. */
#ifndef GE_PROF_PRELOAD_ERRORS_H
#define GE_PROF_PRELOAD_ERRORS_H

/* For the module, which then holds it. NULL if there is none, or it must be left unread. */
const char *errors_read(void);

#endif
