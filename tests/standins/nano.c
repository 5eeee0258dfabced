/* libprofimpl.so of the nano stack, on a board with two devices. */
#include "capture.h"
#include "ledger.h"
#include "settings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define DEVICES 2
#define START_SWITCH UINT64_C(0x400000002c000947)
#define CLEARED_BY_OFF UINT64_C(0xc000802)
#define KEYS " switch output task_trace aic_metrics "
#define RING_RECORDS 512
#define DRAIN_NS UINT64_C(100000) /* 10,000 records a second, the rate known to lose nothing */

static struct {
    pthread_mutex_t lock; /* held while commands are sent, so that they keep their order */
    const front_calls *front;
    settings settings;
    uint64_t bits;
    pid_t pid;
    atomic_int inits, device;
    _Atomic uint64_t ring_empty_at;
} nano = {.lock = PTHREAD_MUTEX_INITIALIZER, .device = NO_DEVICE};

/* The switch is checked and then ignored: nano always profiles. */
static int32_t first_init(const char *text, uint32_t length)
{
    if (ledger_knob_value(KNOB_INIT_RESULT))
        return ledger_knob_value(KNOB_INIT_RESULT);
    if (text && strlen(text) > length)
        ledger_violation("the config has no NUL at its end");
    bool valid = settings_read(&nano.settings, text, length, KEYS);
    if (nano.settings.has_bare_value)
        ledger_violation("a value that is not a string crashes nano");
    if (!valid)
        return -1;
    nano.bits = settings_switch(&nano.settings, START_SWITCH, CLEARED_BY_OFF);
    nano.pid = getpid();
    capture_open(nano.settings.output);
    return MSPROF_OK;
}

static int32_t init(uint32_t kind, void *text, uint32_t length)
{
    if (kind == MSPROF_INIT_NO_CONFIG)
        return MSPROF_OK;
    pthread_mutex_lock(&nano.lock);
    int32_t result = nano.inits ? MSPROF_OK : first_init(text, length);
    nano.inits += result == MSPROF_OK;
    pthread_mutex_unlock(&nano.lock);
    return result;
}

/* Each init needs a finalize of its own. */
static int32_t finalize(void)
{
    pthread_mutex_lock(&nano.lock);
    if (nano.inits == 1) {
        if (nano.device != NO_DEVICE)
            nano.front->send(NULL, MSPROF_COMMAND_STOP, nano.bits, nano.device);
        capture_close(nano.front);
        nano.front->drop_callbacks();
        nano.device = NO_DEVICE;
        nano.ring_empty_at = 0;
    }
    nano.inits -= nano.inits > 0;
    pthread_mutex_unlock(&nano.lock);
    return MSPROF_OK;
}

static int32_t open_device_locked(uint32_t device)
{
    if (!nano.inits) {
        ledger_violation("a device before init makes nano drop everyone's callbacks");
        nano.front->send(NULL, MSPROF_COMMAND_FINALIZE, 0, NO_DEVICE);
        nano.front->drop_callbacks();
        return -1;
    }
    if (nano.device != NO_DEVICE || device >= DEVICES) {
        ledger_violation("a second or unknown device makes nano's finalize hang");
        return MSPROF_OK;
    }
    if (!*nano.settings.output)
        return -1;
    nano.device = (int)device;
    capture_start(device);
    nano.front->send(NULL, MSPROF_COMMAND_INIT, 0, NO_DEVICE);
    nano.front->send(NULL, MSPROF_COMMAND_START, nano.bits, nano.device);
    return MSPROF_OK;
}

static int32_t open_device(uint32_t device)
{
    pthread_mutex_lock(&nano.lock);
    int32_t result = open_device_locked(device);
    pthread_mutex_unlock(&nano.lock);
    return result;
}

static bool ring_has_room(void)
{
    uint64_t now = capture_nanoseconds(), before = nano.ring_empty_at, after;
    do {
        after = (before > now ? before : now) + DRAIN_NS;
        if (after - now > RING_RECORDS * DRAIN_NS)
            return false;
    } while (!atomic_compare_exchange_weak(&nano.ring_empty_at, &before, after));
    return true;
}

static int32_t report(const char *kind, uint32_t aging, const void *record, uint32_t length)
{
    if (ring_has_room())
        return capture_store(kind, aging, record, length);
    ledger_violation("a burst overflowed nano's ring of 512 records");
    return MSPROF_OK;
}

static uint64_t hash(const char *text, size_t ignored)
{
    (void)ignored;
    size_t length = strlen(text);
    if (nano.device == NO_DEVICE)
        ledger_violation("nano gives no hash before a device is set, or after finalize");
    if (nano.device == NO_DEVICE || length == 0)
        return UINT64_MAX;
    uint64_t id =
        capture_polynomial(text, length, 29) << 32 | capture_polynomial(text, length, 131);
    ledger_note("hash", id, 0, text, length);
    return id;
}

static int32_t name_type(uint16_t level, uint32_t type, const char *name)
{
    if (nano.inits && nano.device == NO_DEVICE)
        return -1;
    ledger_note("type named", level, type, name, strlen(name));
    return MSPROF_OK;
}

static uint64_t read_clock(void)
{
    if (!*capture_path())
        ledger_violation("MsprofSysCycleTime before INIT");
    return nano.inits ? capture_ticks() : capture_nanoseconds();
}

__attribute__((destructor)) static void check_finalized(void)
{
    if (nano.inits && nano.pid == getpid())
        ledger_violation("an exit without finalize can lose nano's last records, or abort");
}

const impl_calls *standin_attach(const front_calls *front)
{
    static const impl_calls calls = {
        .init = init,
        .finalize = finalize,
        .open_device = open_device,
        .report = report,
        .hash = hash,
        .name_type = name_type,
        .clock = read_clock,
    };
    pthread_mutex_lock(&nano.lock);
    nano.front = front;
    pthread_mutex_unlock(&nano.lock);
    return &calls;
}
