/* What holds between init and deinit: the config, and whether a capture is wanted. Callers hold
 * session_lock, unless a function says otherwise. */
#ifndef GE_PROF_CORE_SESSION_H
#define GE_PROF_CORE_SESSION_H

#include "core/base/locks.h"
#include "core/config/config.h"
#include "core/devices.h"
#include "core/observers.h"

/* The first of all locks. It is held across calls to collectors and the disk, so the callback, the
 * recording calls and the status never wait for it. Nor does a fork: the child gets a new one. */
extern pthread_mutex_t session_lock;

static inline void session_settle(const int *unused)
{
    (void)unused;
    TELL(settle);
}

/* For an exported call, which holds the lock until its block ends. */
#define BEFORE_SESSION                                                                             \
    KEEP_ERRNO;                                                                                    \
    NO_CANCEL;                                                                                     \
    const int settler __attribute__((cleanup(session_settle), unused)) = 0
#define IN_SESSION                                                                                 \
    BEFORE_SESSION;                                                                                \
    HOLD(&session_lock)

enum caller {
    BY_NOBODY,
    BY_PROGRAM,   /* which gets the error, and is left as it was */
    BY_OURSELVES, /* a hook, or a forked child's first call: the collector's failure is a warning */
    BY_SWITCH,    /* the config's, while it is watched */
    BY_ORDER,     /* from `ge-prof capture`; a forked child does not inherit it */
};

/* NULL until init. Needs no lock where the session is known to go on. */
struct config *session_config(void);
/* Needs no lock. False in a forked child until its first call. */
bool session_is_initialised(void);

/* There must be no session, unless it is a forked child's inherited one. */
ge_prof_result session_init(const char *path, const char *text, const char *options,
                            enum caller caller);
ge_prof_result session_deinit(void);

ge_prof_result session_start(enum caller caller);
void session_stop(void);

/* Who last asked for the capture. An order does not take over one that another wants. */
enum caller session_wanted_by(void);
void session_hand_to(enum caller caller);

/* Tries again to open a capture, or to listen for one, if there is none. */
void session_try_again(void);
ge_prof_result session_open_device(struct device device);

/* Does what had to wait for the program's next call: registers with a collector that has dropped
 * our callback; and in a forked child, opens what its parent had open, so that a child which only
 * runs another program leaves no trace. It takes the lock itself, if there is anything to do. */
void session_resume(void);
void session_resume_child(void);
void session_resume_locked(void);

/* In a forked child, straight after the fork. */
void session_forked(void);

#endif
