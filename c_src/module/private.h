/* What libge_prof.so exports for its Python package alone. None of it is a stable interface.
 * Strings that these return are for the caller to free. */
#ifndef GE_PROF_PRIVATE_H
#define GE_PROF_PRIVATE_H

#include "ge_prof.h"

#pragma GCC visibility push(default)

/* Queues messages for Python to fetch. Calling it from a collector's thread would need the GIL,
 * which a thread that waits for that collector may hold. */
void ge_prof_private_log_queue(void);
extern int ge_prof_private_log_waiting;
char *ge_prof_private_log_take(int *level);

bool ge_prof_private_is_initialised(void);

/* For the watcher. These do nothing unless ge_prof is initialised. A start from outside opens no
 * CANN capture in a server's master. Rereading takes the file's "profiler" object for later
 * captures, and changes nothing if the file is blank or wrong. */
char *ge_prof_private_describe_session(void);
ge_prof_result ge_prof_private_start_from_outside(void);
ge_prof_result ge_prof_private_reread_config(void);

/* For the hooks. As ge_prof_init, but a collector's failure is a warning, and the journal goes on.
 */
ge_prof_result ge_prof_private_init_for_hook(const char *path);

/* After acl.init, CANN may be there to listen to, or to record with again. If it had a config, it
 * may also have opened a capture. */
void ge_prof_private_note_acl_init(bool had_config);

/* These go around a call that sets a device; see turnstile.h. Where the first returns false, wait
 * and try again. */
bool ge_prof_private_turnstile_enter(void);
void ge_prof_private_turnstile_wait(void);
void ge_prof_private_turnstile_leave(void);

/* For a start that a load on the CPU has set off, perhaps in a server's master: until a device is
 * opened, or start is called, ge_prof is not the first to initialise CANN. */
void ge_prof_private_hold_cann_back(bool hold);

/* For ge_prof.direct: the extension's `steer`. */
ge_prof_result ge_prof_private_direct(uint32_t action, uint32_t device, uint32_t kinds);

/* `members` is JSON, with a comma before each member. */
void ge_prof_private_journal(const char *event, uint64_t time_ns, const char *members);

/* The marker calls, for text with a length, which may hold NULs. A range that begins and ends in
 * one place needs no id: its caller keeps the span. */
ge_prof_domain *ge_prof_private_domain_get(const char *name, size_t size);
bool ge_prof_private_domain_is_enabled(const ge_prof_domain *domain);
void ge_prof_private_mark(const ge_prof_domain *domain, const char *text, size_t size,
                          void *stream);
uint64_t ge_prof_private_range_start(const ge_prof_domain *domain, const char *text, size_t size,
                                     void *stream);
ge_prof_span ge_prof_private_span_begin(const ge_prof_domain *domain);
void ge_prof_private_span_end(ge_prof_span span, const ge_prof_domain *domain, const char *text,
                              size_t size);

/* These return JSON, in which paths keep their bytes, and start or create nothing. */
char *ge_prof_private_describe_config(const char *path, const char *bytes, size_t size);
char *ge_prof_private_describe_collector(const char *collector);
char *ge_prof_private_describe_model(const char *path);
/* The keys that the reader knows, for the test that holds the schema to them. */
char *ge_prof_private_describe_keys(void);

#pragma GCC visibility pop
#endif
