/* CANN's text for a thread's failures. Reading it consumes it, so a hook that has read it holds it
 * here, for the hook of the program's own call to give. See acl_calls.h.
 *
 * The text is left unread if acl.json sets err_msg_mode to 1, which shares one text among
 * threads; if the thread has no context, since asking would add an error; or if the program
 * took get_recent_err_msg before the hooks were in place. A load's is read only while the
 * journal is on, and never by `model_load` alone.
 *
 * A program that reads once after several failures gets each one's text in turn, where CANN
 * would join them under one heading, lead with the first that has a code of its own, and drop
 * repeats. */
#ifndef GE_PROF_ERROR_TEXT_H
#define GE_PROF_ERROR_TEXT_H

#include <stdbool.h>

void error_text_note_config(const char *path);
bool error_text_is_wanted(void);

/* Holds what CANN has just given. */
void error_text_hold(const char *fresh);
/* For each failure, with its text if that was read: whether it may begin with an earlier one's. */
bool error_text_follows_unread(const char *fresh);
const char *error_text_give(const char *fresh);

#endif
