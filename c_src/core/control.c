#include "core/control.h"

#include "core/base/arrays.h"
#include "core/base/loaded.h"
#include "core/gate.h"
#include "core/models.h"
#include "core/status.h"
#include "ge_prof_dbg.h"

#include <string.h>

#define SHORTEST_COMMAND (offsetof(MsprofCommandHandle, type) + sizeof(uint32_t))
#define NO_DEVICE UINT32_MAX /* stands for a START that names none */
enum { MAX_STARTED = 2 * MSPROF_MAX_DEVICES };

struct started {
    unsigned count;
    struct {
        uint32_t id;
        bool task_time;
    } devices[MAX_STARTED];
};

/* The callback takes this, and may arrive inside any collector call: never hold it across one. */
pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const struct library *library;
    struct started started[LIBRARY_SLOTS];
    enum owner owner; /* as far as our MsprofInit has shown it */
    bool opening, closing, has_told;
    atomic_bool forgotten;
} control;

static void remove_device(struct started *started, uint32_t id)
{
    for (unsigned i = 0; i < started->count; i++)
        if (started->devices[i].id == id)
            started->devices[i--] = started->devices[--started->count];
}

static void add_device(struct started *started, uint32_t id, bool task_time)
{
    remove_device(started, id);
    if (started->count == MAX_STARTED)
        return;
    started->devices[started->count].id = id;
    started->devices[started->count++].task_time = task_time;
}

static void apply(struct started *started, const MsprofCommandHandle *command)
{
    uint32_t named = command->devNums < MSPROF_MAX_DEVICES ? command->devNums : MSPROF_MAX_DEVICES;
    bool task_time = command->profSwitch & MSPROF_SWITCH_TASK_TIME_L0;
    if (command->type == MSPROF_COMMAND_START) {
        for (uint32_t i = 0; i < named; i++)
            add_device(started, command->devIdList[i], task_time);
        if (!named)
            add_device(started, NO_DEVICE, task_time);
    } else if (command->type == MSPROF_COMMAND_STOP && named) {
        for (uint32_t i = 0; i < named; i++)
            remove_device(started, command->devIdList[i]);
        remove_device(started, NO_DEVICE);
    } else {
        started->count = 0;
    }
}

static void tell_began(enum owner owner, const char *folder)
{
    if (!control.has_told)
        TELL(capture_began, control.library, owner, folder);
    control.has_told = true;
}

static void tell_ended(void)
{
    if (control.has_told)
        TELL(capture_ended);
    control.has_told = false;
}

/* Sets the gate from the started devices, and returns whether it is open. */
static bool publish(void)
{
    const struct started *started =
        control.library ? &control.started[control.library->slot] : NULL;
    if (!started || !started->count || control.closing) {
        gate_close();
        return false;
    }
    bool task_time = false;
    for (unsigned i = 0; i < started->count; i++)
        task_time |= started->devices[i].task_time;
    gate_open(control.library, task_time);
    if (!control.opening)
        tell_began(OWNER_OTHER, NULL);
    return true;
}

/* Returns whether the command was for the library in use. */
static bool follow(const struct library *library, const MsprofCommandHandle *command, bool *open)
{
    HOLD(&control_lock);
    apply(&control.started[library->slot], command);
    if (library != control.library)
        return false;
    if (command->type == MSPROF_COMMAND_FINALIZE && library->traits->forgets_callbacks)
        control.forgotten = true;
    bool was_open = gate_allows(GATE_RECORDING);
    *open = publish();
    if (*open || control.closing)
        return true;
    if (command->type == MSPROF_COMMAND_FINALIZE)
        control.owner = OWNER_NONE;
    if (control.owner != OWNER_SELF)
        tell_ended();
    if (was_open)
        status_set(STATUS_WHY_IDLE, "the collector has sent STOP: its last device has stopped, or "
                                    "another party ended the capture");
    return true;
}

bool control_command(const struct library *library, uint32_t kind, const void *data,
                     uint32_t length)
{
    KEEP_ERRNO;
    UNDER_OTHERS_LOCK;
    if (!data || (kind == MSPROF_CONTROL_SWITCH && length < SHORTEST_COMMAND))
        return false;
    const struct library *in_use = control_view().library;
    library = library ? library : in_use;
    if (kind != MSPROF_CONTROL_SWITCH || !library)
        return true;
    MsprofCommandHandle command;
    memcpy(&command, data, SHORTEST_COMMAND);
    if (command.type < MSPROF_COMMAND_START || command.type > MSPROF_COMMAND_FINALIZE ||
        command.devIdList[MSPROF_MAX_DEVICES - 1] == HISTORY_MARK)
        return true;
    if (command.type == MSPROF_COMMAND_START && library == in_use)
        TELL(starting, library);
    bool open;
    if (!follow(library, &command, &open))
        return true;
    if (open)
        models_send_all();
    else
        gate_drain();
    return true;
}

void control_set_task_time(bool is_on)
{
    lock_take(&control_lock);
    gate_set_task_time(is_on);
    lock_release(&control_lock);
    models_send_all();
}

/* A callback is told nothing of its caller, so each library gets a function of its own. */
static const struct library *_Atomic registered[LIBRARY_SLOTS];

#define EACH_SLOT(X)                                                                               \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DEFINE_CALLBACK(slot)                                                                      \
    static int32_t callback_##slot(uint32_t kind, void *data, uint32_t length)                     \
    {                                                                                              \
        return control_command(registered[slot], kind, data, length) ? 0 : GE_PROF_DBG_FAILED;     \
    }
#define NAME_CALLBACK(slot) callback_##slot,

EACH_SLOT(DEFINE_CALLBACK)
static MsprofControlFn *const CALLBACKS[] = {EACH_SLOT(NAME_CALLBACK)};
_Static_assert(COUNT(CALLBACKS) == LIBRARY_SLOTS, "one for each slot");

int32_t control_listen(const struct library *library)
{
    if (control_view().library != library)
        control_ignore();
    loaded_keep_own(); /* a callback cannot be removed, and GE closes the library that it is in */
    registered[library->slot] = library;
    lock_take(&control_lock);
    bool started = control.started[library->slot].count;
    lock_release(&control_lock);
    if (started)
        TELL(starting, library);

    lock_take(&control_lock);
    control.library = library;
    bool open = publish();
    lock_release(&control_lock);
    if (open)
        models_send_all();
    /* Each time, because nano forgets its callbacks at finalize. */
    return library->register_callback(library->traits->module_id, CALLBACKS[library->slot]);
}

void control_ignore(void)
{
    lock_take(&control_lock);
    control.library = NULL;
    control.owner = OWNER_NONE;
    gate_close();
    tell_ended();
    lock_release(&control_lock);
    gate_drain();
}

struct control_view control_view(void)
{
    HOLD(&control_lock);
    bool recording = gate_allows(GATE_RECORDING);
    bool anothers = recording && control.owner == OWNER_NONE && !control.opening;
    return (struct control_view){control.library, recording,
                                 anothers ? OWNER_OTHER : control.owner};
}

enum dialect control_dialect(void)
{
    const struct library *library = control_view().library;
    return library ? library->traits->dialect : DIALECT_FULL;
}

void control_begin_opening(void)
{
    HOLD(&control_lock);
    control.opening = true;
}

void control_end_opening(enum owner owner, const char *folder)
{
    HOLD(&control_lock);
    control.opening = false;
    control.owner = owner;
    if (owner != OWNER_NONE)
        tell_began(owner, folder);
}

void control_begin_closing(void)
{
    lock_take(&control_lock);
    control.closing = true;
    gate_close();
    lock_release(&control_lock);
    gate_drain();
}

void control_end_closing(void)
{
    lock_take(&control_lock);
    const struct library *library = control.library;
    control.closing = false;
    control.owner = OWNER_NONE;
    /* Where inits are counted, a finalize that brings no STOP leaves the capture to another. */
    if (!library->traits->counts_inits)
        control.started[library->slot].count = 0;
    tell_ended();
    publish();
    lock_release(&control_lock);
    control_register_again();
}

bool control_is_forgotten(void)
{
    return control.forgotten;
}

void control_register_again(void)
{
    const struct library *library = control_view().library;
    if (atomic_exchange(&control.forgotten, false) && library)
        library->register_callback(library->traits->module_id, CALLBACKS[library->slot]);
}

void control_forget(void)
{
    control.library = NULL;
    control.owner = OWNER_NONE;
    control.opening = control.closing = control.has_told = false;
    control.forgotten = false;
    memset(control.started, 0, sizeof control.started);
}
