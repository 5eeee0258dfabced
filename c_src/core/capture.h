/* Opens and closes captures, or joins another party's. Callers hold the session's lock.
 *
 * From 9.1, CANN gives the folder of a new capture, and that tells who opened it. An earlier
 * release is asked with an empty MsprofInit, which succeeds only during a capture. Its folder
 * is found by its pid when we are told of a device, or else at the stop; that of another
 * party's capture is not named. */
#ifndef GE_PROF_MODULE_CAPTURE_H
#define GE_PROF_MODULE_CAPTURE_H

#include "core/config/config.h"
#include "core/devices.h"

/* Succeeds, with the reason in the status, where it may only listen. `from_outside` is for a
 * capture that the program itself did not ask for. */
ge_prof_result capture_open(const struct config *config, bool from_outside);

/* While this is on, ge_prof is not the first to initialise CANN. Returns what it was before. */
bool capture_hold_cann_back(bool hold);

/* Says that the process has forked, so that it may be a server's master. Needs no lock. */
void capture_note_fork(bool is_parent);

/* Opens nothing, but follows the captures that others open. */
ge_prof_result capture_listen(const struct config *config);

/* Why ge_prof would only listen to CANN's collector, going by the environment; or NULL. */
const char *capture_launcher_reason(void);

/* Ends our own capture, or says why it leaves one running. A failure is also logged. */
ge_prof_result capture_close(void);

/* Tells the collector of a device, if the capture needs that from us. A failure is also logged. */
ge_prof_result capture_announce(struct device device);

/* Asks the collector where another party's capture is. */
void capture_find_folder(void);

#endif
