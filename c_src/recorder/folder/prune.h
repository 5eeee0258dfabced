/* The "folder_limit" option. Any number of processes may prune at once: they all choose the same
 * oldest things, and each counts those as gone, whoever deleted them.
 *
 * Each prunes at init, at deinit, and every 1 to 30 s between, by the folder's size.
 * ge_prof_pruned.json then says up to when, and ge_prof_pruned.totals has the sum of the
 * deleted totals, for the metrics. Release 0.2's totals are neither counted nor deleted, so
 * that counters do not fall.
 *
 * It follows no link. A capture of CANN's is ours if it has ge_prof_claim, which is put there
 * while the option is set. An unclosed capture of a container without the option is left for 7
 * days. */
#ifndef GE_PROF_PRUNE_H
#define GE_PROF_PRUNE_H

#include <stdbool.h>
#include <stdint.h>

/* How often a live journal's time is renewed. */
#define PRUNE_TOUCH_NS 500000000ull

struct pruning {
    const char *output, *journals; /* absolute folders, which may be one */
    uint64_t limit;
    const char *spared[2]; /* paths that count as live, or NULL */
    /* Given a monitor's totals before they go, by one process at a time. Returns 0 or an errno. */
    int (*save_totals)(int folder, const char *name);
    uint64_t overhead; /* the size of what that has saved */
};

/* Deletes the oldest that is not live, until the rest fits. Returns false if it stopped to let its
 * thread do other work. */
bool prune(const struct pruning *pruning);

#endif
