/* What the full and the nano collector have in common: a folder, a buffer and a clock. */
#ifndef STANDIN_CAPTURE_H
#define STANDIN_CAPTURE_H

#include "impl.h"

/* Names a PROF_* folder under `output`, which the first start makes. Records go to the ledger. */
void capture_open(const char *output);

/* The newest folder, or "". Each lasts for the life of the process. */
char *capture_path(void);

/* Records are stored from here until capture_close. */
void capture_start(uint32_t device);

/* Frees the buffer without waiting for reporters, then sends FINALIZE. */
void capture_close(const front_calls *front);

/* MSPROF_NOT_STARTED when there is no buffer. */
int32_t capture_store(const char *kind, uint32_t aging, const void *record, uint32_t length);

/* The sum of each char times a power of `factor`, modulo 2^64. */
uint64_t capture_polynomial(const char *text, size_t length, uint64_t factor);

uint64_t capture_nanoseconds(void);

/* Counter ticks. They start at 2^60, so that a stamp from any other clock stands out. */
uint64_t capture_ticks(void);

#endif
