/* Reads an OM file. Only the header, the partition table, a little of the
 * model's definition and three small samples are read, and nothing in them is trusted. */
#ifndef GE_PROF_OM_H
#define GE_PROF_OM_H

#include "om_facts.h"

#include <stddef.h>

void om_read_file(const char *path, struct om_facts *facts);

/* `data` may be a device's memory, which the host cannot read. */
void om_read_memory(const void *data, size_t size, struct om_facts *facts);

#endif
