/* The monitor's half that runs on the program's threads: it counts and stamps, in constant time.
 * A ticket names work in flight. 0, and one that has been ended, are ignored. */
#ifndef GE_PROF_MONITOR_MONITOR_H
#define GE_PROF_MONITOR_MONITOR_H

#include "recorder/monitor/series.h"

/* The request that this thread's work belongs to. */
extern FAST_THREAD_LOCAL uint32_t monitor_request __attribute__((visibility("hidden")));

struct beginning {
    uint8_t kind;
    uint16_t series;
    uint32_t flags, model_id;
    const char *text; /* of `size` bytes, or NULL */
    size_t size;
    uint64_t ago_ns, amount;
    ge_prof_span range;
};

uint32_t monitor_begin(const struct beginning *beginning);

enum { MAX_ROUTE = 200 };

struct request_names {
    char route[MAX_ROUTE + 1], id[TEXT_SIZE];
};

struct ending {
    uint16_t series;     /* in place of the one that it began with, or NO_SERIES */
    uint32_t count;      /* of executions that shared its time equally; 0 counts nothing */
    const char *failure; /* or NULL */
    uint32_t flags;
    struct request_names *names; /* filled in for a request that has a range */
    uint64_t timed_ns;           /* of a launch, in place of its duration */
};

/* What a caller may need of work that has ended. */
struct ended {
    uint64_t duration_ns;
    uint32_t flags;
    ge_prof_span range;
};

struct ended monitor_end(uint32_t ticket, struct ending ending);

/* Those two for the usual execution, in two thirds of the time: of a known model, with no shapes,
 * that succeeds. The first gives 0 for any other model. The second gives the duration of a model's
 * first run, and else 0. */
uint32_t monitor_begin_usual(uint32_t model_id);
uint64_t monitor_end_usual(uint32_t ticket);

/* The same for a wait or a copy. */
uint32_t monitor_begin_call(const char *text, uint64_t bytes);
void monitor_end_call(uint32_t ticket);

/* Work of this thread's that ends now. A stall gets its stacks from the flight `beat`. */
void monitor_note(uint8_t kind, const char *text, uint32_t request, uint64_t duration_ns,
                  uint32_t beat);

/* This thread takes a request over; or gives it back to the one that began it, or to none. */
enum move { MOVE_HERE, MOVE_HOME, MOVE_AWAY };
void monitor_move_request(uint32_t ticket, enum move move);

/* Whether nothing has begun since the last call with *serial. If so, what begins next signals
 * notable_queued. */
bool monitor_is_quiet(uint32_t *serial);

/* Gives a request a series and, unless it is NULL, an id. Returns whether it is in flight. */
bool monitor_name_request(uint32_t ticket, uint16_t series, const char *id);
void monitor_trace_request(uint32_t ticket, const uint8_t trace[TRACE_SIZE]);

/* The id that a request was given, or one of ours. */
void monitor_request_id(const struct flight *request, uint32_t pid, char id[TEXT_SIZE]);

uint16_t monitor_series(const struct series_key *key);

/* A cache of the series of each model id. The first gives NO_SERIES if it does not know. */
uint16_t monitor_series_of_model(uint32_t model_id);
void monitor_set_model(uint32_t model_id, uint16_t series);

/* Before a new live state is opened. */
void monitor_forget(void);

#endif
