/* Asynchronous executions, each of which stays in flight until a wait sees it finish. One that no
 * wait sees is timed by its launch alone. These take the monitor's lock.
 *
 * - Launches of one model on one stream before one wait share that time equally, whatever their
 *   shapes. In a request, only the launch and the wait are parts, since its thread was free
 *   between them. Inside the program's own `execute` block, the block is the execution.
 * - A wait that times out fails its own request's launches, unless that request waits again and
 *   sees them finish. With no request, it has a second to do so.
 * - A wait for several models that fails, fails them all. The kernel and CANN's text then stay
 *   with the call, since nothing says whose they are.
 * - A wait for an event may succeed after a fault. The error then comes with the stream's next
 *   wait, and the execution has counted as a success.
 * - A launch waits 20 s to be seen, or 1 s in a process that has never waited; 1,024 may wait
 *   in all. */
#ifndef GE_PROF_ACL_LAUNCHES_H
#define GE_PROF_ACL_LAUNCHES_H

#include "recorder/monitor/live.h"

/* What a wait covers: the launches before `until` that are on a stream, before an event, or on a
 * device. */
struct awaited {
    enum { AWAITS_STREAM, AWAITS_EVENT, AWAITS_DEVICE } kind;
    uint64_t handle, until;
};

extern atomic_uint launches_pending __attribute__((visibility("hidden")));
/* Whether the program has been seen to wait, to ask or to record an event. */
extern atomic_bool launches_expect_waits __attribute__((visibility("hidden")));
/* This thread's, if the program has created it; or 0. */
extern FAST_THREAD_LOCAL uint64_t launches_context __attribute__((visibility("hidden")));

/* Each takes over an execution's flight, as its call returns; or notes a call that orders it. */
void launches_add(uint32_t ticket, uint32_t model_id, uint64_t stream);
void launches_note_event(uint64_t event, uint64_t stream);
void launches_note_follower(uint64_t event, uint64_t stream);

/* The `until` that covers all so far. */
uint64_t launches_next(void);

/* Sets `until`, and appends the models' series to `text`, which has TEXT_SIZE bytes. */
void launches_await(struct awaited *awaited, char *text);

/* Ends them, as failures if `code` is not 0. Its `error` goes to each, and to its request unless
 * that is this thread's. Returns whether they have it whole. */
bool launches_finish(struct awaited awaited, int32_t code, const struct error *error);

/* For a wait or a query that has not seen them finish. With an `error` it has timed out: those that
 * were its own then fail, unless another wait soon sees them finish. Returns whether the error is
 * kept with them. */
bool launches_go_on(struct awaited awaited, bool has_waited, int32_t code,
                    const struct error *error);

/* For the keeper: ends those that no wait is likely to see. */
void launches_sweep(bool is_last);
void launches_forget(void);

#endif
