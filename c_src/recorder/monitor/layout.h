/* A process's live state: a `struct live`, and after it cells that are added as they are needed and
 * never move. A cell is named by its offset, and 0 names none. Times are CLOCK_MONOTONIC_RAW's.
 *
 * The process may die, or a reader may take a copy, between any two stores. So a cell is filled in
 * before it is linked, and whatever reads this trusts no offset and no terminator. A change here
 * needs a new LIVE_VERSION. */
#ifndef GE_PROF_MONITOR_LAYOUT_H
#define GE_PROF_MONITOR_LAYOUT_H

#include "ge_prof.h"
#include "recorder/monitor/label.h"
#include "recorder/monitor/records.h"

enum { LIVE_ROOM = 48 << 20, TEXT_SIZE = 68, ERROR_SIZE = 64, MAX_NAME = 4096 };
enum { SLOT_BITS = 14, MAX_FLIGHTS = 1 << SLOT_BITS, FLIGHTS_IN_PAGE = 64 };
enum { MAX_SERIES = 1024, SERIES_ROOM = MAX_SERIES + 6, KEPT_EACH = 3, FAILURE_KINDS = 12 };
enum { MAX_STACKS = 1024, STACK_SIZE = 2048, MAX_SAMPLES_EACH = 64 };
enum { ERRORS_EACH = 3, DEVICE_ROOM = UNKNOWN_DEVICE + 1 };
enum { MOST_SLOWEST = 32, NOTE_SIZE = 64, MAX_BATCH = 512, BATCH_RING = 32768, ID_COUNTS = 16384 };
enum { RINGS = 3, RING_SPANS = 2048, MAX_PARTS = 32 };
enum { BUCKETS = HISTOGRAM_OCTAVES * HISTOGRAM_PER_OCTAVE };

typedef uint32_t cell;

struct work {
    uint64_t start_ns, end_ns; /* the second is 0 while it lasts */
    uint32_t request;          /* the ticket of the request that it belongs to or is; or 0 */
    uint32_t thread;
    uint32_t flags, model_id; /* the second is an execution's */
    uint16_t series;
    uint8_t kind;
    char text[TEXT_SIZE];
    union { /* as in PartRecord */
        struct {
            uint32_t stack, holder; /* of a stall of the event loop */
        };
        struct {
            uint32_t ids_at, id_count; /* of a batch, in their ring */
        };
        uint64_t amount; /* of any other work */
    };
};

/* One call to ACL and its code, and how often some work met them. */
struct error {
    uint64_t asked_bytes, held_bytes;
    uint32_t text; /* the number of a `struct stack` that has its kernel and CANN's text; or 0 */
    uint16_t series, count;
};

struct flight {
    struct work work;
    uint32_t ticket; /* its slot, under a serial number; 0 once it is closed */
    uint16_t next_free, usual_bucket;
    uint64_t number;    /* of a request, in this process */
    ge_prof_span range; /* a request's, in the capture */
    uint8_t trace[TRACE_SIZE];
    uint64_t pthread;
    uint32_t worker; /* the thread that is on it now, or 0 */
    cell samples;
    uint64_t held_bytes; /* on devices, by a request */
    uint32_t ids; /* a request's hash, if it is in `id_counts`; or a kept batch's `struct stack` */
    uint32_t note_size;
    StreamRecord stream;
    char note[NOTE_SIZE];
    struct error errors[ERRORS_EACH]; /* only with WORK_HAS_ERRORS */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the layout is a format */
struct sample {
    SampleRecord record;
    uint32_t stack, holder;
    uint64_t from_ns, to_ns; /* the second is 0 if there is none */
    cell next;
};

/* Of one flight that is overdue, and then of its copy that is kept. */
struct samples {
    uint32_t ticket; /* 0 while this cell is spare */
    cell latest;
    struct sample unplaced; /* until its stack has been taken */
};

/* Its number is a hash of its text. The least lately used gives way to a new one. */
struct stack {
    uint32_t number, size;
    char text[STACK_SIZE];
};

struct part {
    struct work work;
    uint64_t busy_ns;
    uint32_t count;
    cell next;
};

/* A request, or an execution that has none, that is among its minute's slowest or first failures.
 */
struct kept {
    struct flight flight; /* with no end, this cell is spare */
    char error[ERROR_SIZE];
    cell parts;
    uint32_t has_parts; /* until the keeper has gathered them, they are in the rings */
};

struct octave {
    uint64_t counts[HISTOGRAM_PER_OCTAVE];
    uint32_t before_minute[HISTOGRAM_PER_OCTAVE];
};

struct counts {
    uint64_t count, failed, total_ns, max_ns;
};

/* A route or a model. Its name and then its path follow, each with a terminator. */
struct series {
    struct counts all, minute;
    uint64_t first_ns;    /* on the wall clock */
    uint64_t to_beat_ns;  /* to be among the slowest */
    uint64_t left_bytes;  /* as in MemoryRecord */
    uint64_t with_shared; /* its requests that enclosed a shared execution */
    uint32_t left_by, digest;
    uint16_t name_size, path_size, usual_bucket;
    uint8_t kind, has_queued, timed;
    uint8_t samples_wanted; /* of its work that begins after `captured_ns` */
    uint8_t first_runs;     /* so that shapes are new again after a load */
    cell octaves[HISTOGRAM_OCTAVES], slowest[MOST_SLOWEST];
    /* By their errors. The last is shared by all that come later. */
    struct failures {
        cell first[KEPT_EACH];
        uint32_t count, is_mixed;
    } failures[FAILURE_KINDS];
};

struct live {
    LiveLabel label;
    /* As the keeper last saw them. */
    struct facts {
        uint64_t alive_ns, to_wall_ns, written_ns; /* the last is on the wall clock, or 0 */
        int64_t resident_bytes;
        uint64_t failed_loads, dropped;
        uint32_t pid, flags;
        char host[72];
    } facts;
    uint64_t requests;
    uint64_t captured_ns;               /* when a capture was last taken because work was slow */
    uint64_t shared_ns;                 /* when the latest shared execution to end began */
    uint64_t device_bytes[DEVICE_ROOM]; /* plus 1, or 0 if there has been no allocation */
    uint64_t first_ns, last_ns;         /* the ends of this minute's first and last work; or 0 */
    uint32_t minute, size;              /* the second is of all that is in use */
    uint32_t series_count, flight_count;
    uint32_t next_id; /* in the ring of batches' ids, which has BATCH_RING hashes */
    cell batch_ids;
    uint8_t id_counts[ID_COUNTS]; /* of the requests in flight, by their ids' hashes */
    cell series[SERIES_ROOM], pages[MAX_FLIGHTS / FLIGHTS_IN_PAGE], stacks[MAX_STACKS];
    /* Work that has lately ended. There is a ring for each order of length, so that a flood of
     * short work cannot push out the one long piece that explains a request. */
    uint64_t ended[RINGS];
    struct work rings[RINGS][RING_SPANS];
};

_Static_assert(sizeof(struct work) == 112 && sizeof(struct flight) == 376 &&
                   sizeof(struct part) == 128 && sizeof(struct kept) == 448 &&
                   sizeof(struct series) == 648 && sizeof(struct live) == 718696 &&
                   sizeof(struct samples) == 104,
               "the layout of LIVE_VERSION 1");

/* For state that is not trusted: NULL unless such a cell lies within it. */
static inline void *live_cell(const struct live *live, cell offset, size_t size)
{
    bool is_sound =
        offset >= sizeof *live && offset % sizeof(uint64_t) == 0 && offset + size <= live->size;
    return is_sound ? (char *)live + offset : NULL;
}

static inline struct series *live_series(const struct live *live, unsigned number)
{
    struct series *series =
        number < SERIES_ROOM ? live_cell(live, live->series[number], sizeof *series) : NULL;
    size_t size = series ? sizeof *series + series->name_size + series->path_size + 2 : 0;
    return series ? live_cell(live, live->series[number], size) : NULL;
}

/* As much of a text as `struct work` keeps: whole characters, and room for a terminator. */
static inline size_t live_text_size(const char *text, size_t size)
{
    if (size >= TEXT_SIZE)
        for (size = TEXT_SIZE - 1; size && (text[size] & 0xC0) == 0x80;)
            size--;
    return size;
}

static inline uint64_t flight_rank_ns(const struct flight *flight, uint64_t end_ns)
{
    const StreamRecord *stream = &flight->stream;
    if (!stream->first_ns)
        return end_ns > flight->work.start_ns ? end_ns - flight->work.start_ns : 0;
    return stream->first_ns > stream->pause_ns ? stream->first_ns : stream->pause_ns;
}

/* On all devices; or -1 if there has been no allocation. */
static inline int64_t live_device_bytes(const struct live *live)
{
    uint64_t bytes = 0, any = 0;
    for (unsigned device = 0; device < DEVICE_ROOM; device++) {
        bytes += live->device_bytes[device] - (live->device_bytes[device] > 0);
        any |= live->device_bytes[device];
    }
    return any ? (int64_t)bytes : -1;
}

/* NULL unless work is in flight there. Work that has an end is being counted, and an event loop's
 * flight is only the wait for its next beat. */
static inline const struct flight *live_flight(const struct live *live, unsigned slot)
{
    const struct flight *page =
        live_cell(live, live->pages[slot / FLIGHTS_IN_PAGE], FLIGHTS_IN_PAGE * sizeof *page);
    const struct flight *flight = page ? page + slot % FLIGHTS_IN_PAGE : NULL;
    bool is_work = flight && flight->work.kind != WORK_EVENT_LOOP;
    return is_work && flight->ticket && !flight->work.end_ns ? flight : NULL;
}

#endif
