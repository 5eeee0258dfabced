#include "recorder/acl/faults.h"

#include "core/base/arrays.h"
#include "core/base/clocks.h"
#include "core/base/loaded.h"
#include "core/gate.h"
#include "recorder/monitor/live.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_UNTAKEN_NS (60 * NS_PER_S)
enum { MAX_FAULTS = 16, OF_SUB_TASK = 1, OF_CORE = 2, OF_AI_CPU = 6 };

/* As much of the runtime's description as leads to a name. */
struct runtime_fault {
    uint32_t task, stream, launching_thread, device, code, padding;
    int32_t kind;
    union {
        struct {
            uint64_t before[7];
            const char *name;
        } core;
        struct {
            uint64_t before[8];
            const char *name;
        } sub_task;
        struct {
            uint64_t before[2];
            const char *function, *name;
        } ai_cpu;
    };
};

_Static_assert(offsetof(struct runtime_fault, core.name) == 88, "as in CANN 8.5 to 9.1");

/* Under the monitor's lock. */
static struct {
    unsigned next;
    struct fault {
        uint64_t time_ns; /* 0 once it has been taken */
        uint32_t launching_thread, told_thread;
        char name[FAULT_NAME_SIZE];
    } ring[MAX_FAULTS];
} faults;

static const char *name_in(const struct runtime_fault *fault)
{
    if (fault->kind == OF_AI_CPU)
        return fault->ai_cpu.name ? fault->ai_cpu.name : fault->ai_cpu.function;
    return fault->kind == OF_CORE       ? fault->core.name
           : fault->kind == OF_SUB_TASK ? fault->sub_task.name
                                        : NULL;
}

static void on_fault(const struct runtime_fault *told)
{
    KEEP_ERRNO;
    const char *name = told && gate_allows(GATE_MONITOR) ? name_in(told) : NULL;
    if (!name || !*name)
        return;
    struct fault fault = {clock_raw_ns(), told->launching_thread,
                          .told_thread = gate_this_thread()->tid};
    (void)snprintf(fault.name, sizeof fault.name, "%.*s", (int)strcspn(name, "\n"), name);
    HOLD_QUICK(&monitor_lock);
    faults.ring[faults.next++ % MAX_FAULTS] = fault;
}

void faults_listen(void)
{
    static atomic_bool has_tried;
    if (!gate_allows(GATE_MONITOR) || atomic_exchange(&has_tried, true) ||
        !loaded_has("libacl_rt.so"))
        return;
    int32_t (*listen)(const char *, void (*)(const struct runtime_fault *)) =
        loaded_symbol("libruntime.so", "rtRegTaskFailCallbackByModule");
    if (listen)
        listen("ge_prof", on_fault);
}

static bool is_a_kernels(int32_t code)
{
    static const int32_t CODES[] = {507011, 507014, 507015, 507017, 507018, 507034, 507035};
    for (size_t i = 0; i < COUNT(CODES); i++)
        if (code == CODES[i])
            return true;
    return false;
}

/* Takes this thread's faults, or else all. Returns how many different kernels they name, up to 2.
 */
static int take(uint32_t thread, char name[FAULT_NAME_SIZE])
{
    uint64_t now_ns = clock_raw_ns();
    int names = 0;
    for (unsigned age = MAX_FAULTS; age; age--) {
        struct fault *fault = &faults.ring[(faults.next - age) % MAX_FAULTS];
        if (!fault->time_ns || now_ns - fault->time_ns > LONGEST_UNTAKEN_NS ||
            (thread && thread != fault->told_thread && thread != fault->launching_thread))
            continue;
        if (!names)
            memcpy(name, fault->name, FAULT_NAME_SIZE);
        names = names > 1 || strcmp(name, fault->name) != 0 ? 2 : 1;
        fault->time_ns = 0;
    }
    return names;
}

void faults_take(int32_t code, char name[FAULT_NAME_SIZE])
{
    uint32_t thread = gate_this_thread()->tid;
    *name = '\0';
    HOLD_QUICK(&monitor_lock);
    if (is_a_kernels(code) && !take(thread, name) && take(0, name) > 1)
        *name = '\0';
}
