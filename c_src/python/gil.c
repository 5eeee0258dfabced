/* No public call says where the GIL is. But from Python 3.9 on it lies within the exported
 * _PyRuntime, and begins with three values that its holder knows, so it is found by those. A
 * thread's ids are found in the same way. Whatever may have been freed is read through the kernel.
 */
#include "python/gil.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { GIL_SIZE = 256, SEARCHED = 1024 };
/* Switch intervals that no program would choose, and that survive being saved and restored as
 * seconds. The kernel's slack adds 50 µs to each. */
enum { HURRIED_US = 17, PATIENT_US = 50011, USUAL_US = 5000 };
enum { LAST_KNOWN_MINOR = 15 }; /* of Python, in which the GIL goes on after those three as below */

struct gil_start {
    unsigned long switch_interval_us;
    uintptr_t last_holder; /* a PyThreadState */
    int is_locked;
    unsigned long switches;
    pthread_cond_t released;
    pthread_mutex_t mutex;
};

static struct gil_start *gil;
static bool is_whole_known;
static _Atomic unsigned long programs_interval_us, switches_when_asked;
static _Atomic bool is_queued, is_patient, may_borrow = true;
static ptrdiff_t pthread_at, tid_at; /* in a PyThreadState, and in a pthread; or -1 */

static bool peek(uintptr_t address, void *out, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec to = {out, size}, from = {(void *)address, size};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}

static ptrdiff_t place_of(uintptr_t start, uint64_t wanted, size_t size)
{
    uint64_t value = 0;
    for (size_t at = 0; at < SEARCHED && peek(start + at, &value, size); at += size)
        if (value == wanted)
            return (ptrdiff_t)at;
    return -1;
}

static bool is_locked(void)
{
    return __atomic_load_n(&gil->is_locked, __ATOMIC_RELAXED) == 1;
}

static void swap_interval(unsigned long from_us, unsigned long to_us)
{
    __atomic_compare_exchange_n(&gil->switch_interval_us, &from_us, to_us, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
}

/* A program that changes its interval, or has made it long, relies on it. */
static void borrow_interval(unsigned long to_us)
{
    unsigned long us = __atomic_load_n(&gil->switch_interval_us, __ATOMIC_RELAXED), none = 0;
    if (us == HURRIED_US || us == PATIENT_US)
        return;
    atomic_compare_exchange_strong(&programs_interval_us, &none, us);
    if (us != programs_interval_us || us < HURRIED_US || us > USUAL_US)
        may_borrow = false;
    if (may_borrow)
        swap_interval(us, to_us);
}

static void return_interval(unsigned long from_us)
{
    if (programs_interval_us)
        swap_interval(from_us, programs_interval_us);
}

/* The program may also have saved one of ours, and restored it since. */
static void end_hurry(void)
{
    return_interval(HURRIED_US);
    if (!is_patient)
        return_interval(PATIENT_US);
}

/* A holder that lets go and takes it back within each interval is never asked, for ever. One that
 * does not yield to this is in a call that keeps the GIL, and more would only wake the waiters. */
static void hurry_again(void)
{
    static unsigned long last_switches, hurried_switches;
    if (!is_whole_known)
        return;
    unsigned long switches = __atomic_load_n(&gil->switches, __ATOMIC_RELAXED);
    if (switches == last_switches && switches != hurried_switches && !is_queued) {
        hurried_switches = switches;
        is_patient = false;
        end_hurry();
        borrow_interval(HURRIED_US);
    }
    last_switches = switches;
}

static void after_fork(void)
{
    is_queued = is_patient = false;
    end_hurry();
}

void gil_queue(void)
{
    if (!is_whole_known)
        return;
    /* Where futexes are hidden, the sampler knows a waiter only by how often it asks. */
    bool may_be_patient = prctl(PR_GET_DUMPABLE) == 1;
    pthread_mutex_lock(&gil->mutex);
    is_patient = may_be_patient && is_locked() && gil->switches == switches_when_asked;
    if (is_patient)
        borrow_interval(PATIENT_US);
    is_queued = true;
    if (is_locked())
        pthread_cond_wait(&gil->released, &gil->mutex);
    is_queued = false;
    pthread_mutex_unlock(&gil->mutex);
}

PyGILState_STATE gil_take_now(void)
{
    if (is_whole_known)
        switches_when_asked = __atomic_load_n(&gil->switches, __ATOMIC_RELAXED);
    if (gil && is_locked())
        borrow_interval(HURRIED_US);
    PyGILState_STATE state = PyGILState_Ensure();
    switches_when_asked = ULONG_MAX;
    end_hurry();
    return state;
}

void gil_let_go(PyGILState_STATE state)
{
    return_interval(HURRIED_US);
    if (atomic_exchange(&is_patient, false)) {
        return_interval(PATIENT_US);
        pthread_mutex_lock(&gil->mutex);
        pthread_cond_broadcast(&gil->released);
        pthread_mutex_unlock(&gil->mutex);
    }
    PyGILState_Release(state);
}

static uint64_t holder(uint32_t *thread)
{
    uint64_t pthread = 0;
    if (gil && pthread_at >= 0 && is_locked())
        peek(__atomic_load_n(&gil->last_holder, __ATOMIC_RELAXED) + (size_t)pthread_at, &pthread,
             sizeof pthread);
    if (thread &&
        !(pthread && tid_at >= 0 && peek(pthread + (size_t)tid_at, thread, sizeof *thread)))
        *thread = 0;
    return pthread;
}

static struct gil_start *search(void)
{
    char *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
    const ElfW(Sym) *symbol = NULL;
    Dl_info unused;
    PyObject *interval = fast_quietly(PyObject_CallNoArgs(PySys_GetObject("getswitchinterval")));
    double us = interval ? PyFloat_AsDouble(interval) * 1e6 : 0;
    Py_XDECREF(interval);
    if (!runtime || !dladdr1(runtime, &unused, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return NULL;
    uintptr_t own = (uintptr_t)PyThreadState_Get();
    for (size_t at = 0; at + sizeof *gil <= symbol->st_size; at += sizeof own) {
        struct gil_start *found = (struct gil_start *)(runtime + at);
        if (found->last_holder == own && found->is_locked == 1 &&
            found->switch_interval_us == (unsigned long)(us + 0.5))
            return found;
    }
    return NULL;
}

void gil_find(struct ge_prof_private_python *python)
{
    if (python->gil_holder)
        return;
    gil = search();
    is_whole_known = gil && strtol(Py_GetVersion() + strlen("3."), NULL, 10) <= LAST_KNOWN_MINOR;
    pthread_at = place_of((uintptr_t)PyThreadState_Get(), pthread_self(), sizeof(pthread_t));
    tid_at = place_of(pthread_self(), (uint64_t)syscall(SYS_gettid), sizeof(uint32_t));
    python->gil = (uintptr_t)gil;
    python->gil_size = gil ? GIL_SIZE : 0;
    python->gil_holder = holder;
    python->end_hurry = end_hurry;
    python->hurry_again = hurry_again;
    pthread_atfork(NULL, NULL, after_fork);
}
