/* The start of a process's live state in /dev/shm, by which a reader finds its folder. It stays the
 * same in every version. The reader's struct is generated from this header. */
#ifndef GE_PROF_MONITOR_LABEL_H
#define GE_PROF_MONITOR_LABEL_H

#include <stdint.h>

#define LIVE_MAGIC 0x4556494C46504547
#define LIVE_VERSION 1

typedef struct LiveLabel {
    uint64_t magic;
    uint32_t version;
    uint32_t is_partial;                  /* /dev/shm filled up, so the rest is the process's own */
    uint64_t folder_device, folder_inode; /* or 0 */
    char stem[64];                        /* of its files: ge_prof_<pid>_<letters>.<set> */
    char folder[4096];
} LiveLabel;

#endif
