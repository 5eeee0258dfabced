/* Follows the collectors' commands: which devices are started, and whose capture it is. */
#ifndef GE_PROF_CONTROL_H
#define GE_PROF_CONTROL_H

#include "core/library.h"
#include "core/observers.h"

#include <pthread.h>

struct control_view {
    const struct library *library; /* the one in use, or NULL */
    bool recording;
    enum owner owner;
};

struct control_view control_view(void);
enum dialect control_dialect(void);

/* Makes `library` the one in use and registers the callback. Returns the collector's result. */
int32_t control_listen(const struct library *library);

/* Stops recording, and waits for calls in flight. Commands are still followed, since a callback
 * cannot be removed, so that a later control_listen knows where things stand. */
void control_ignore(void);

/* These two go around our own MsprofInit, inside which START may come before the owner is known.
 * `folder` may be NULL. */
void control_begin_opening(void);
void control_end_opening(enum owner owner, const char *folder);

/* These two go around our own MsprofFinalize, during which nothing may be reported. */
void control_begin_closing(void);
void control_end_closing(void);

/* Whether a finalize has made the collector drop our callback; and the remedy, which cannot be
 * applied from inside that finalize. */
bool control_is_forgotten(void);
void control_register_again(void);

/* Overrides the L0 bit of the commands so far. */
void control_set_task_time(bool is_on);

/* Takes a command for `library`, or for the one in use if that is NULL. False if it is malformed.
 */
bool control_command(const struct library *library, uint32_t control, const void *data,
                     uint32_t length);

extern pthread_mutex_t control_lock;
/* In a forked child. */
void control_forget(void);

#endif
