/* The start of a process's live state in /dev/shm, by which a reader finds its folder. It stays the
 * same in every version. The reader's struct is generated from this header. */
#ifndef GE_PROF_MONITOR_LABEL_H
#define GE_PROF_MONITOR_LABEL_H

#include <stdint.h>

#define LIVE_MAGIC 0x4556494C46504547
#define LIVE_VERSION 1
#define LIVE_PREFIX "ge_prof_live_" /* of its name, which goes on as the journal's does */

typedef struct LiveLabel {
    uint64_t magic;
    uint64_t version;
    uint64_t
        frozen_ns; /* when /dev/shm filled up, and the process went on in its own memory; or 0 */
    uint64_t folder_device, folder_inode; /* or 0 */
    uint64_t revision; /* a copy during which this changed may lack some parts or samples */
    char stem[64];     /* of its files: ge_prof_<pid>_<letters>.<set> */
    char folder[4096];
} LiveLabel;

#endif
