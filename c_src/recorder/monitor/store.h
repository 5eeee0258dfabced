/* The monitor's files, beside the journal. Callers take turns, and may wait for the disk.
 *
 *     <journal's stem>.<set>.totals         replaced each second
 *     <journal's stem>.<set>.<k>.minutes    a log, to which each minute is added as it ends
 *
 * A process begins a new set at each init, and when its folder changes. */
#ifndef GE_PROF_MONITOR_STORE_H
#define GE_PROF_MONITOR_STORE_H

#include <stdbool.h>
#include <stdint.h>

struct store_place {
    const char *folder, *token;
    uint64_t limit; /* of the set's size */
};

/* Opens the live state, for a new set. It touches no disk. Returns 0 or an errno value. */
int store_begin(const struct store_place *place);

/* Brings what the live state says of the process up to date. These need no turn. */
void store_note_facts(void);
void store_add_flags(uint32_t flags);

/* Writes whatever is due; with `at_once`, the totals in any case. */
void store_tend(const struct store_place *place, bool at_once);
/* Closes the live state, and if it `is_kept`, first writes the rest. */
void store_finish(bool is_kept);

/* In a forked child. */
void store_forget(void);

#endif
