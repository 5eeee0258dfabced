/* Asynchronous executions, each of which stays in flight until a wait sees it finish. One that no
 * wait sees is timed by its launch alone. These take the monitor's lock. */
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

/* Each takes over an execution's flight, as its call returns; or notes a call that orders it. */
void launches_add(uint32_t ticket, uint32_t model_id, uint64_t stream);
void launches_note_event(uint64_t event, uint64_t stream);
void launches_note_follower(uint64_t event, uint64_t stream);

/* The `until` that covers all so far. */
uint64_t launches_next(void);

/* Sets `until`, and appends the models' series to `text`, which has TEXT_SIZE bytes. */
void launches_await(struct awaited *awaited, char *text);

/* Ends them, as failures if `failure` is not NULL. If `error` is not NULL, it goes to each, and to
 * its request unless that is this thread's. Returns whether there were any. */
bool launches_finish(struct awaited awaited, const char *failure, const struct error *error);
/* For a wait that has ended and seen nothing. */
void launches_give_up(struct awaited awaited);

/* For the keeper: ends those that have had no wait for long. */
void launches_sweep(void);
void launches_forget(void);

#endif
