/* The monitor's files, beside the journal. Callers take turns, and may wait for the disk.
 *
 *     <journal's stem>.<set>.totals.json     replaced each second
 *     <journal's stem>.<set>.<k>.ndjson      a line for each minute, and for each kept request
 *
 * A process begins a new set at each init, and when its folder changes. */
#ifndef GE_PROF_STORE_H
#define GE_PROF_STORE_H

#include <stdbool.h>
#include <stdint.h>

struct store_facts {
    const char *folder, *token;
    uint64_t limit;                 /* of the set's size */
    uint64_t failed_loads, dropped; /* in this process */
    bool is_recording;
};

/* Writes whatever is due. */
void store_tend(const struct store_facts *facts);
/* The same, and the totals though they are not due. */
void store_flush(const struct store_facts *facts);
/* Writes the rest, and ends the set. */
void store_finish(const struct store_facts *facts);

/* In a forked child. */
void store_forget(void);

#endif
