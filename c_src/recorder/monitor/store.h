/* The monitor's files, beside the journal. Callers take turns, and may wait for the disk.
 *
 *     <journal's stem>.<set>.totals         replaced each second
 *     <journal's stem>.<set>.<k>.minutes    a log, to which each minute is added as it ends
 *
 * A process begins a new set at each init, and when its folder changes.
 *
 * The totals have all counts so far, the open minute, and the work in flight. A log has each
 * minute in which work ended or memory moved by 1 MB, with the work that it kept, and takes a
 * tenth of "monitor_limit". Without shared memory, a death loses the last second, and requests
 * that had been in flight for half a second at the last write count as failures. */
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
