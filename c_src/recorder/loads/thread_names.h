/* Puts threads' names in the journal, for the trace of a capture. */
#ifndef GE_PROF_THREAD_NAMES_H
#define GE_PROF_THREAD_NAMES_H

/* Those that the program has given the system, as by pthread_setname_np. */
void thread_names_journal_systems(void);

#endif
