/* host/ge_prof.json: a capture's format version, its ring, and its counts of lost records.
 *
 * The file has a fixed size and is rewritten in place, so that it stays right on a full disk. */
#ifndef GE_PROF_LEDGER_H
#define GE_PROF_LEDGER_H

#include "collector/ring_file.h"

enum ledger_state { LEDGER_OPEN, LEDGER_CLOSED, LEDGER_RESCUED };

/* Returns 0 or an errno value. */
int ledger_write(int folder, const struct ring_file *ring, enum ledger_state state);

/* The sum of the counts. */
uint64_t ledger_dropped(const struct ring_file *ring);

#endif
