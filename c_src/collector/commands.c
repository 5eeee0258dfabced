#include "collector/commands.h"

#include "collector/capture.h"
#include "collector/exports.h"
#include "collector/faults.h"
#include "collector/names.h"
#include "collector/streams.h"
#include "core/base/locks.h"

#include <unistd.h>

enum { MAX_CALLBACKS = 64 };

pthread_mutex_t life_cycle_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static struct {
    struct {
        uint32_t module;
        MsprofControlFn *callback;
    } registered[MAX_CALLBACKS];
    unsigned count;
    bool started;
    uint64_t switches;
} commands;

static void send_from(unsigned first, uint32_t type, uint64_t switches, const uint32_t *device)
{
    for (unsigned i = first, count = commands.count; i < count; i++) {
        MsprofCommandHandle command = {.profSwitch = switches,
                                       .devNums = device != NULL,
                                       .devIdList = {device ? *device : 0},
                                       .modelId = MSPROF_NO_MODEL,
                                       .type = type};
        commands.registered[i].callback(MSPROF_CONTROL_SWITCH, &command, sizeof command);
    }
}

void commands_send(uint32_t type, uint64_t switches, const uint32_t *device)
{
    send_from(0, type, switches, device);
}

static void start_from(unsigned first)
{
    send_from(first, MSPROF_COMMAND_INIT, 0, NULL);
    commands.started = true;
    send_from(first, MSPROF_COMMAND_START, commands.switches | MSPROF_SWITCH_REPORT_LOADED, NULL);
}

void commands_start(uint64_t switches)
{
    commands.switches = switches;
    start_from(0);
}

bool commands_stop(void)
{
    if (!commands.started)
        return false;
    commands.started = false;
    send_from(0, MSPROF_COMMAND_STOP, commands.switches, NULL);
    return true;
}

void commands_finalize(void)
{
    send_from(0, MSPROF_COMMAND_FINALIZE, 0, NULL);
}

int32_t MsprofRegisterCallback(uint32_t module, MsprofControlFn *callback)
{
    HOLD(&life_cycle_lock);
    for (unsigned i = 0; i < commands.count; i++)
        if (commands.registered[i].module == module && commands.registered[i].callback == callback)
            return MSPROF_OK;
    if (!callback || commands.count == MAX_CALLBACKS)
        return -1;
    commands.registered[commands.count].module = module;
    commands.registered[commands.count++].callback = callback;
    if (commands.started)
        start_from(commands.count - 1);
    return MSPROF_OK;
}

char *MsprofGetPath(void)
{
    return capture_path();
}

static pid_t own_pid;

static void before_fork(void)
{
    libc_before_fork();
    pthread_mutex_lock(&names_lock);
    pthread_mutex_lock(&streams_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&streams_lock);
    pthread_mutex_unlock(&names_lock);
    libc_after_fork();
}

/* The life-cycle lock is replaced, not taken: a fork must not wait for a stalled disk. */
void commands_forked(void)
{
    if (own_pid == getpid())
        return;
    own_pid = getpid();
    lock_renew(&names_lock, false);
    lock_renew(&streams_lock, false);
    libc_in_child();
    lock_renew(&life_cycle_lock, true);
    commands.started = false;
    capture_forget();
    faults_forget();
    collector_in_child();
}

__attribute__((constructor)) static void watch_forks(void)
{
    own_pid = getpid();
    pthread_atfork(before_fork, after_fork, commands_forked);
}

/* A program that exits without finalizing still gets a closed capture. The callbacks are not
 * told, since their owners may be gone. */
__attribute__((destructor)) static void finalize_at_exit(void)
{
    if (!lock_take_within(&life_cycle_lock, 0))
        return;
    commands.count = 0;
    collector_at_exit();
    lock_release(&life_cycle_lock);
}
