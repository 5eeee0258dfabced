/* The one symbol that ge_prof's own collectors export beside the libprofapi ABI. It identifies
 * them, and carries what that ABI cannot: why a call failed, and what was lost. */
#ifndef GE_PROF_EXTENSION_H
#define GE_PROF_EXTENSION_H

#include <stdbool.h>
#include <stdint.h>

#define COLLECTOR_EXTENSION_SYMBOL "ge_prof_collector_extension"
#define COLLECTOR_EXTENSION_VERSION 2

/* Called on any thread, with no lock of the collector's held, and as often as the trouble comes.
 * `disk_error` is the errno value of a disk's fault, which the journal may have met too; or 0. */
typedef void collector_listener(const char *trouble, int disk_error);
#define DISK_IS_SLOW (-1)

/* Each may use a larger share of what a history stores in a minute. */
enum window_rank { WINDOW_NONE, WINDOW_ORDINARY, WINDOW_SLOW, WINDOW_OVERDUE };

struct collector_extension {
    uint32_t version;
    const char *name;
    /* Why the last MsprofInit, MsprofNotifySetDevice or MsprofFinalize failed. */
    const char *(*error)(void);
    void (*listen)(collector_listener *listener);
    /* Records lost by this process. It covers every report call that failed during a capture. */
    uint64_t (*dropped)(void);
    /* Adds the caller's own losses to that count, and to the capture's. */
    void (*count_dropped)(uint64_t records);
    /* In a forked child. The collector's own fork handlers miss a fork that began as it loaded. */
    void (*forked)(void);

    /* These may be NULL. The first says why MsprofInit would fail on this machine, or is NULL. */
    const char *(*probe)(void);
    /* Withdraws, if CANN's collector has a capture open. */
    void (*give_way)(void);
    /* Starts (0), flushes (1) or stops (2) kinds on a device. Returns NULL, or why it failed. */
    const char *(*steer)(uint32_t action, uint32_t device, uint32_t kinds);
    /* Queues the device's half of a marker. Returns whether it could. */
    bool (*mark_stream)(uint64_t mark_id, uint64_t flag, void *stream);
    /* For a history: has it store what lies between two readings of CLOCK_MONOTONIC_RAW, unless
     * `rank` is 0. Returns the bytes that it has stored, or -1 if none is open. */
    int64_t (*keep)(uint64_t since_ns, uint64_t until_ns, enum window_rank rank);
};

/* The key among MsprofInit's settings that asks for a history; and the last of devIdList in a
 * history's commands, which are no capture of anyone's. */
#define HISTORY_KEY "ge_prof_history"
#define HISTORY_MARK 0x48495354u

#define NO_DIRECT_CAPTURE "the direct collector has no capture open; init with collector=\"direct\""

/* The flags that CANN's marker library, mstx, gives a marker that has a stream. */
enum { STREAM_MARK = 8, STREAM_RANGE_START = 16, STREAM_RANGE_END = 32 };

#endif
