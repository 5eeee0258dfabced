/* A PROF_* folder, and the text files in it that the vendor's analyser wants. Functions return 0
 * or an errno value. */
#ifndef GE_PROF_FOLDER_H
#define GE_PROF_FOLDER_H

#include "posix/descriptor.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define FOLDER_HOST (-1)

struct folder {
    struct descriptor descriptor;
    int parents_made;
    char path[PATH_MAX];
};

/* What a sub-folder, "host" or "device_<n>", says about itself. */
struct folder_part {
    int device;    /* or FOLDER_HOST */
    unsigned chip; /* 0 where none is known */
    bool is_l0;
    double host_mhz; /* 0 where host stamps are nanoseconds */
    double device_mhz;
    unsigned core_mhz, cube_cores, vector_cores;
    uint64_t raw_ns, host_ticks, device_ticks, device_ns; /* one instant, on each clock */
};

/* Makes a folder with a name of its own inside absolute `output`. */
int folder_create(struct folder *folder, const char *output);
/* Its descriptor, opened again if the host has closed it; or -1 with errno set. For one thread. */
int folder_fd(struct folder *folder);
int folder_begin_part(struct folder *folder, const struct folder_part *part);
int folder_rewrite_info(struct folder *folder, const struct folder_part *part);
int folder_end_part(struct folder *folder, int device);
void folder_close(struct folder *folder);
/* Removes a folder that holds no records, and the parents that were made for it. */
void folder_discard(struct folder *folder);

#endif
