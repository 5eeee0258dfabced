/* The "monitor" option: when it counts, and when its files are written. */
#ifndef GE_PROF_MONITORING_H
#define GE_PROF_MONITORING_H

/* At init and at deinit, while there is no keeper. The second is also for an exit with no deinit.
 */
void monitoring_begin(void);
void monitoring_end(void);

/* For the keeper. */
void monitoring_tend(void);
void monitoring_flush(void);

void monitoring_forked(void);

#endif
