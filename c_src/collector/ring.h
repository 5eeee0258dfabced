/* The appending side of the process's one ring, and its hand-over to the writer.
 *
 * Threads share 64 places in it. Once it is full, callers wait up to 200 ms for the writer to
 * move; then records are dropped at once, until it does. On a disk that is only slow, a record
 * waits for a second at most. */
#ifndef GE_PROF_RING_H
#define GE_PROF_RING_H

#include "collector/ring_file.h"

#define RING_MAX_ENTRY 16384
#define RING_WAIT_MS 200
#define RING_LONGEST_WAIT_MS 1000

enum ring_result { RING_STORED, RING_CLOSED, RING_FULL };

/* When the ring is full, waits up to RING_WAIT_MS for the writer to move. If it does not, this
 * entry and all later ones are dropped at once, and counted, until it does. Behind a
 * writer that moves, and other threads that take the room, it gives up in RING_LONGEST_WAIT_MS. */
enum ring_result ring_append(RingEntry entry, const void *data);

/* Neither waits nor counts a drop. */
enum ring_result ring_try_append(RingEntry entry, const void *data);

/* Counts records that were lost before they reached the ring. */
void ring_count_refused(uint64_t records);

void ring_open(const struct ring_file *file);
/* On return no thread touches the ring's memory, until the next ring_open. */
void ring_close(void);
/* In a forked child. */
void ring_forget(void);

/* The writer's calls. It reads the ticket, does its work, and then sleeps on that ticket. */
uint32_t ring_work_ticket(void);
void ring_wait_for_work(uint32_t ticket, uint64_t timeout_ns);
void ring_wake_writer(void);
void ring_free_block(unsigned block);
void ring_wake_appenders(void);

#endif
