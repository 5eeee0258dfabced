/* What holds between init and deinit: the config, the journal, and whether a capture is wanted.
 * Callers hold session_lock, unless a function says otherwise. */
#ifndef GE_PROF_SESSION_H
#define GE_PROF_SESSION_H

#include "module/config/config.h"
#include "module/session/devices.h"

/* The first of all locks. It is held across calls to collectors and the disk, so the callback, the
 * recording calls and the status never wait for it. Nor does a fork: the child gets a new one. */
extern pthread_mutex_t session_lock;

enum caller {
    BY_PROGRAM,   /* which gets the error, and is left as it was */
    BY_OURSELVES, /* a hook, or a forked child's first call: only the journal's failure is an error
                   */
    BY_SWITCH,    /* the config's, while it is watched */
    BY_REQUEST,   /* from `ge-prof capture` */
};

/* NULL until init. Needs no lock where the session is known to go on. */
const struct config *session_config(void);
/* Needs no lock. False in a forked child until its first call. */
bool session_is_initialised(void);

/* There must be no session, unless it is a forked child's inherited one. */
ge_prof_result session_init(const char *path, const char *text, const char *options,
                            enum caller caller);
ge_prof_result session_deinit(void);

ge_prof_result session_start(enum caller caller);
/* A request stops only a capture that a request opened, and that nobody has asked for since. */
void session_stop(enum caller caller);
/* Leaves the open capture for a request to stop. */
void session_hand_to_request(void);
bool session_is_requests(void);

/* Takes the "profiler" object of a sound config for later captures. A failure changes nothing. */
ge_prof_result session_reload(struct config *fresh);

ge_prof_result session_open_device(struct device device);
void session_note_acl_init(bool had_config);

/* Does what had to wait for the program's next call: registers with a collector that has dropped
 * our callback; and in a forked child, opens what its parent had open, so that a child which only
 * runs another program leaves no trace. It takes the lock itself, if there is anything to do. */
void session_resume(void);
void session_resume_locked(void);

/* In a forked child, straight after the fork. */
void session_forked(void);

#endif
