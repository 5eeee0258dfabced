/* A PROF_* folder, and the text files in it that the vendor's analyser wants. Functions return 0
 * or an errno value.
 *
 * The folder has CANN's layout: host/ has info.json, sample.json, start_info, end_info,
 * host_start.log, and data/<stream>.slice_<k>. This is a file format, whose version is in
 * host/ge_prof.json, beside the ring's name, the count of slices, lost records by cause, and
 * "history": true for a device's history.
 *
 * - A slice has whole records, up to 8 MB, and is closed once <name>.done exists. That has its
 *   size, and the `earliest` and `latest` start among its records on the raw clock: the index
 *   by which a window skips it.
 * - The direct collector adds device_<n>/, with the channels' bytes as they came, and
 *   dev_start.log, which ties the device's counter to the host's clock. The stream
 *   ge_prof_anchors has a later reading every 2 s: two 64-bit numbers, the raw clock in ns and
 *   the counter. A history's ge_prof_gaps has pairs of raw times, between which records were
 *   left out.
 * - info.json names chip 5 even with no device, because msprof needs one.
 * - Spans at a level or in a family that msprof does not know would make it lose the whole
 *   file, so they go to ge_prof_spans.data. Records of a type with no name go to ge_prof_other.
 * - Line breaks in names and marker text are written as U+240A and U+240D, because the vendor's
 *   formats have no escapes. The dictionaries of names hold up to 32 MB.
 * - "storage_limit" counts a megabyte as 1,000,000 bytes. Slices of `aging` streams are deleted
 *   oldest first; model loads and names are `unaging`, and stay. */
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
