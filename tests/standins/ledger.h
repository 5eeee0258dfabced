/* What the stand-ins saw, and the knobs that change how they act.
 *
 * This is a library of its own, so that a test can look without loading libprofapi.so, and can
 * still look once that is unloaded. driver.py repeats the struct and the enum.
 */
#ifndef STANDIN_LEDGER_H
#define STANDIN_LEDGER_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

typedef struct ledger_event {
    char what[32]; /* a function's name, or a phrase such as "capture opened" */
    uint64_t first, second;
    size_t size;
    char data[];
} ledger_event;

/* Events are never freed. */
const ledger_event *ledger_note(const char *what, uint64_t first, uint64_t second, const void *data,
                                size_t size);

/* NULL past the last. */
const ledger_event *ledger_get(size_t index);
size_t ledger_count(const char *what);

/* Notes a "violation". It also goes to the file $STANDIN_VIOLATIONS, else to stderr, so that those
 * of a forked child or an exit handler are seen. */
void ledger_violation(const char *text);

typedef enum ledger_knob {
    KNOB_INIT_RESULT,     /* if not 0, what MsprofInit fails with */
    KNOB_REPORT_RESULT,   /* if not 0, what the report calls fail with */
    KNOB_REPORT_DELAY_US, /* how long a report stays inside the collector */
    KNOB_COMMAND_LENGTH,  /* if not 0, that of an older release */
    KNOB_HOLD_REPLAY,     /* while not 0, the replay to a late callback waits */
    KNOB_HOLD_FINALIZE,   /* while not 0, finalize waits, after noting "finalizing" */
    KNOB_DEVICE_BUSY,     /* if not 0, another process has the devices' channels */
    KNOB_RUN_LOG_OFF,
    KNOB_COUNT
} ledger_knob;

void ledger_set_knob(ledger_knob knob, int value);
int ledger_knob_value(ledger_knob knob);

#pragma GCC visibility pop
#endif
