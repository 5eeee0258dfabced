/* The monitor's files: records, one after another, little-endian and with no padding. Texts are
 * UTF-8 with no terminator. Times are nanoseconds, and moments count from the Unix epoch.
 *
 * - Totals have STATE, a COUNTS for each series, MEMORY, the open MINUTE, and WORK, kept or in
 * flight.
 * - A log has, for each minute, its MINUTE and then the WORK that it kept.
 * - The archive has STATE, a PRUNED for each of the latest totals that it took in, and COUNTS.
 *
 * The reader's structs are generated from this header. */
#ifndef GE_PROF_MONITOR_RECORDS_H
#define GE_PROF_MONITOR_RECORDS_H

#include <stdint.h>

#define RECORD_MAGIC 0x7F524547
#define RECORD_VERSION 2

#define RECORD_STATE 1
#define RECORD_COUNTS 2
#define RECORD_MINUTE 3
#define RECORD_WORK 4
#define RECORD_PRUNED 5
#define RECORD_MEMORY 6

#pragma pack(push, 1)

/* A PRUNED record is this, and then a file's name. */
typedef struct RecordHead {
    uint32_t magic;
    uint16_t version, type;
    uint32_t size; /* of the whole record */
} RecordHead;

#define STATE_IS_CLOSED 1 /* at a deinit or an exit */
#define STATE_IS_RECORDING 2
#define STATE_IS_EXACT 4   /* nothing has happened since; otherwise up to a second is missing */
#define STATE_HAS_EXITED 8 /* so its work in flight has failed */
#define STATE_IS_POOLS                                                                             \
    16 /* a pool kills its workers, so its end is a death only with work in flight */

/* The host's name follows. */
typedef struct StateRecord {
    RecordHead head;
    uint32_t flags;
    uint64_t time_ns, written_ns; /* of these figures; and when the folder last took any */
    int64_t resident_bytes;
    uint64_t failed_loads, dropped;
    uint64_t deaths; /* in the archive, whose time is that of its making */
} StateRecord;

/* A histogram has 32 buckets for each of 40 octaves. Bucket b below 32 is b ns, and any other
 * starts at (32 + b % 32) << (b / 32 - 1). */
#define HISTOGRAM_OCTAVES 40
#define HISTOGRAM_PER_OCTAVE 32

#define SERIES_OF_MODEL 0
#define SERIES_OF_ROUTE 1
#define SERIES_OF_LOADS 2  /* it counts nothing, and keeps the slowest loads */
#define SERIES_OF_ERRORS 3 /* its name is a call to ACL, and its digest the code that that gave */
/* These have a route's name. */
#define SERIES_OF_FIRST_CHUNKS 4  /* the times to them; it keeps the streamed requests */
#define SERIES_OF_CONTINUATIONS 5 /* requests that another process has, and counts */

/* How a model's asynchronous executions have been timed. */
#define TIMED_TO_WAIT 1
#define TIMED_BY_LAUNCH 2 /* since no wait for them was seen */
#define TIMED_AS_QUEUED 4 /* the call only queued its operators */

/* A route or a model. The name and the path follow, and then the buckets of each octave that has
 * its bit set, in `width` bytes each. `count` includes the failures, and the rest do not. */
typedef struct CountsRecord {
    RecordHead head;
    uint64_t count, failed, total_ns, max_ns;
    uint64_t octaves;
    uint64_t first_ns;  /* when the process first met it */
    uint32_t in_flight; /* to be counted as failures, if the process has died or exited */
    uint32_t digest;
    uint16_t series, name_size, path_size;
    uint8_t kind, width, timed;
} CountsRecord;

#define UNKNOWN_DEVICE 64

/* Device memory that the program's own calls have allocated and not freed: all that is on one
 * device; or with a series, what that many of its requests have left behind. */
typedef struct MemoryRecord {
    RecordHead head;
    uint64_t bytes;
    uint32_t requests;
    uint16_t series, device;
} MemoryRecord;

/* Whole COUNTS records follow within it, for the work that ended in that minute. */
typedef struct MinuteRecord {
    RecordHead head;
    uint64_t first_ns, last_ns; /* when the first and the last of it ended */
    uint32_t number;
    int64_t resident_bytes, device_bytes; /* as it ended, or -1 */
} MinuteRecord;

#define WORK_REQUEST 0
#define WORK_EXECUTION 1
#define WORK_RANGE 2
#define WORK_LOAD 3
#define WORK_GC 4
#define WORK_EVENT_LOOP 5
#define WORK_STOPPED 6   /* the whole process was */
#define WORK_THROTTLED 7 /* by its cgroup */
#define WORK_SAMPLE 8    /* a part whose text is a SampleRecord */
#define WORK_STACK 9     /* a part whose name is the text of the stack with its number */
#define WORK_DEVICE 10   /* a wait or a copy; or on its own, a call to ACL that failed */
#define WORK_ERROR 11    /* a part whose text is an ErrorRecord */
#define WORK_STREAM 12   /* a part whose text is a StreamRecord */
#define WORK_IDS 13      /* a part whose name has the 32-bit hashes of a batch's requests' ids */
#define WORK_NOTE 14     /* a part whose text is a hook's note; see _in_process/generation.py */

/* Work is overdue after one and a half times its series' median, and this. */
#define OVERDUE_MARGIN_NS 15000000
#define OVERDUE_IF_UNKNOWN_NS 100000000

#define WORK_FAILED 1
#define WORK_IS_FIRST 2 /* the first execution after a load; or a request that waited unseen */
#define WORK_IS_OPEN 4
#define WORK_IS_OWN 8 /* it is the request's; or for a WorkRecord, some request's */
#define WORK_IS_OTHERS 16
#define WORK_IS_EXAMINED 32 /* its parts were gathered */
#define WORK_HAS_TRACE 64
#define WORK_LEFT_OUT_IS_MIXED 128 /* those that were left out are of several kinds */
#define WORK_IS_LAUNCH 256         /* an asynchronous execution, whose call has returned */
#define WORK_IS_AWAITED 512
#define WORK_IS_NEW_SHAPE 1024
#define WORK_HAS_ERRORS 2048
/* Most requests of its route enclose an execution that is no request's. */
#define WORK_USES_SHARED 4096
#define WORK_IS_AVERAGE 8192 /* its time is an equal share of several launches' */
#define WORK_TIMED_OUT 16384 /* a launch whose wait gave up */
#define WORK_IS_JOINED 32768 /* a batch with ids, or a request that another process has */
#define WORK_IS_QUEUED 65536 /* as TIMED_AS_QUEUED */

#define NO_SERIES 0xFFFF
#define TRACE_SIZE 24 /* the trace's id and then the parent span's */

/* The error, the series' name, the text and any trace follow; and then its parts. The text is a
 * request's id, an execution's shapes, a range's text, a load's model, or the id of the request
 * that held the event loop. A wait's is a word, and then the series of the models that it waits
 * for, in hex. */
typedef struct WorkRecord {
    RecordHead head;
    uint64_t start_ns, duration_ns;
    uint64_t rank_ns; /* by which it is slow: its duration, or if it is streamed its longest wait */
    uint64_t raw_ns;  /* its start on CLOCK_MONOTONIC_RAW, which a capture's times rest on */
    uint32_t thread;
    uint32_t left_out;     /* failures like it in its minute that were not kept */
    uint16_t usual_bucket; /* of its series' median when it began; or 0 */
    uint32_t flags, model_id;
    uint16_t series, name_size;
    uint8_t kind, error_size, text_size;
} WorkRecord;

/* One piece of work that overlapped it, or `count` like ones that were at work for `busy_ns`
 * between its ends. The series' name and the text follow. */
typedef struct PartRecord {
    int64_t at_ns; /* from the start of the whole */
    uint64_t for_ns, busy_ns;
    uint32_t count, thread;
    uint32_t stack, holder; /* its own, and that of the thread that had the GIL; or 0 */
    uint64_t amount;        /* the bytes of a copy, or the time of a launch's own call */
    uint32_t flags, model_id;
    uint16_t series, name_size;
    uint8_t kind, text_size;
} PartRecord;

/* Its part's name has the call, a line with the faulted kernel, one that is empty unless an earlier
 * error's text may come first, and then CANN's text. */
typedef struct ErrorRecord {
    uint64_t asked_bytes, held_bytes; /* of an allocation; or 0 */
    uint32_t code;
} ErrorRecord;

/* Of a streamed response, from the request's start. */
typedef struct StreamRecord {
    uint64_t first_ns, last_ns;     /* its chunks; the first is 0 if there has been none */
    uint64_t pause_at_ns, pause_ns; /* the longest after the first */
    uint32_t usual_bucket;          /* of its route's first chunks */
    uint32_t series;                /* of those */
} StreamRecord;

/* What a thread did. The first nine add up to the time that was sampled. */
#define TIME_RAN 0
#define TIME_NO_CORE 1
#define TIME_THROTTLED 2
#define TIME_GIL 3
#define TIME_LOCKED 4 /* asleep on a futex, as for a lock, a queue or an event */
#define TIME_SLEPT 5
#define TIME_DISK 6
#define TIME_PAGING 7
#define TIME_UNKNOWN 8
#define TIME_SYSTEM 9  /* of the time that it ran */
#define TIME_FAULTS 10 /* not a time, but how many */
#define TIME_KINDS 11

#define PLACE_ON_THREAD 0
#define PLACE_WAITING 1    /* a task or a greenlet was suspended, whatever its thread did */
#define PLACE_HELD 2       /* it could have gone on, but its thread had other work */
#define PLACE_MAYBE_HELD 3 /* or what it waited for had not yet come */
#define PLACE_OUTLASTED                                                                            \
    4 /* never stored: a wait beside the last one has turned out to be longer                      \
       */

/* Samples that found the same stacks. Those are in the form of ge_prof/_in_process/stacks. */
typedef struct SampleRecord {
    float times[TIME_KINDS];
    uint32_t others;          /* the stacks of what had its loop, or may have had its lock; or 0 */
    uint32_t thread;          /* whose times they are */
    uint32_t gil_thread;      /* which has kept the GIL, so that no stack could be taken; or 0 */
    uint8_t place, is_inside; /* of an execution or a load */
    uint8_t is_asleep;        /* its thread was found asleep at that stack, and not for the GIL */
    uint8_t unused;
} SampleRecord;

#pragma pack(pop)

#endif
