#include "core/library.h"

#include "core/base/loaded.h"
#include "core/base/locks.h"
#include "core/log.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define EMBEDDED_FILE "libge_prof_collector.so"
#define DIRECT_FILE "libge_prof_direct.so"
#define USE_EMBEDDED "or set \"collector\" to \"embedded\" for host time alone"

static const struct traits FULL = {.name = "cann",
                                   .module_id = MSPROF_MODULE_GE,
                                   .is_cann = true,
                                   .uses_cann = true,
                                   .takes_markers = true};

/* Nano keeps one callback for each id, and GE's own module has 45. */
static const struct traits NANO = {.name = "cann-nano",
                                   .module_id = MSPROF_MODULE_GE + 1,
                                   .dialect = DIALECT_NANO,
                                   .is_cann = true,
                                   .uses_cann = true,
                                   .small_ring = true,
                                   .one_device = true,
                                   .forgets_callbacks = true,
                                   .counts_inits = true};

static const struct traits EMBEDDED = {.name = "embedded",
                                       .module_id = MSPROF_MODULE_GE,
                                       .takes_spans = true,
                                       .takes_markers = true,
                                       .bears_late_reports = true,
                                       .pads_records = true};

static const struct traits DIRECT = {.name = "direct",
                                     .module_id = MSPROF_MODULE_GE,
                                     .uses_cann = true,
                                     .takes_markers = true,
                                     .pads_records = true,
                                     .bears_late_reports = true,
                                     .needs_its_devices = true};

static struct {
    struct library slots[LIBRARY_SLOTS];
    char *own_folder; /* found at load, before any chdir can spoil a relative path */
    bool we_loaded_back;
    atomic_bool called_cann;
    bool cann_is_banned;
} libraries;

__attribute__((constructor)) static void find_own_folder(void)
{
    Dl_info self;
    if (dladdr(&libraries, &self) && (libraries.own_folder = realpath(self.dli_fname, NULL)))
        *strrchr(libraries.own_folder, '/') = '\0';
}

const char *library_path_of(void *handle)
{
    Dl_info info;
    void *init = dlsym(handle, "MsprofInit");
    return init && dladdr(init, &info) ? info.dli_fname : "the collector's library";
}

static void *need(void *handle, const char *symbol, const char **missing)
{
    void *address = dlsym(handle, symbol);
    if (!address && !*missing)
        *missing = symbol;
    return address;
}

/* Returns the name of a function that is missing, or NULL. */
static const char *resolve(void *handle, struct library *library)
{
    const char *missing = NULL;
    *library = (struct library){.handle = handle};
    library->init = need(handle, "MsprofInit", &missing);
    library->finalize = need(handle, "MsprofFinalize", &missing);
    library->register_callback = need(handle, "MsprofRegisterCallback", &missing);
    library->set_device = need(handle, "MsprofNotifySetDevice", &missing);
    library->report_additional = need(handle, "MsprofReportAdditionalInfo", &missing);
    library->hash = need(handle, "MsprofGetHashId", &missing);
    library->clock = need(handle, "MsprofSysCycleTime", &missing);
    library->report_api = dlsym(handle, "MsprofReportApi");
    library->name_type = dlsym(handle, "MsprofRegTypeInfo");
    library->get_path = dlsym(handle, "MsprofGetPath");
    library->extension = dlsym(handle, COLLECTOR_EXTENSION_SYMBOL);
    if (library->extension && library->extension->version != COLLECTOR_EXTENSION_VERSION)
        missing = "this release's " COLLECTOR_EXTENSION_SYMBOL;
    if (library->extension)
        library->traits = strcmp(library->extension->name, DIRECT.name) == 0 ? &DIRECT : &EMBEDDED;
    else
        library->traits = dlsym(handle, "profSetProfCommand") ? &FULL : &NANO;
    return missing;
}

/* Takes over `handle`. */
static ge_prof_result bind(void *handle, struct library_choice *choice)
{
    struct library *free_slot = NULL, resolved;
    for (struct library *slot = libraries.slots; slot < libraries.slots + LIBRARY_SLOTS; slot++) {
        if (slot->handle == handle) {
            dlclose(handle);
            choice->library = slot;
            return GE_PROF_OK;
        }
        if (!slot->handle && !free_slot)
            free_slot = slot;
    }
    const char *missing = choice->missing = resolve(handle, &resolved);
    if (missing)
        log_error(GE_PROF_ERROR_COLLECTOR,
                  "%s lacks %s; use the libprofapi.so of CANN 7.0 or later, " USE_EMBEDDED,
                  library_path_of(handle), missing);
    else if (!free_slot)
        log_error(GE_PROF_ERROR_COLLECTOR, "a process can use at most %d collector libraries",
                  LIBRARY_SLOTS);
    if (missing || !free_slot) {
        dlclose(handle);
        return GE_PROF_ERROR_COLLECTOR;
    }
    resolved.slot = (unsigned)(free_slot - libraries.slots);
    *free_slot = resolved;
    choice->library = free_slot;
    choice->is_new = true;
    return GE_PROF_OK;
}

static ge_prof_result choose_path(const char *path, struct library_choice *choice)
{
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    choice->was_in_process = handle != NULL;
    if (!handle && !(handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        return log_error(GE_PROF_ERROR_COLLECTOR, "cannot load the collector: %s; check its path",
                         dlerror());
    return bind(handle, choice);
}

static ge_prof_result choose_ours(const char *file_name, struct library_choice *choice)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/%s", libraries.own_folder ? libraries.own_folder : ".", file_name);
    ge_prof_result result = choose_path(buffer_text(&path), choice);
    buffer_free(&path);
    return result;
}

static ge_prof_result choose_cann(bool or_embedded, struct library_choice *choice)
{
    struct buffer why = {0};
    choice->was_in_process = loaded_has(CANN_FRONT);
    void *handle = cann_open(CANN_FRONT, &why);
    ge_prof_result result = handle ? bind(handle, choice)
                                   : log_error(GE_PROF_ERROR_COLLECTOR,
                                               "cannot load " CANN_FRONT
                                               " (%s); source CANN's set_env.sh, " USE_EMBEDDED,
                                               buffer_text(&why));
    if (or_embedded && (!handle || choice->missing)) {
        if (handle)
            buffer_format(&choice->caveat,
                          "host time only, since this CANN is too old: its " CANN_FRONT
                          " lacks %s; device time needs CANN 7.0 or later",
                          choice->missing);
        else
            buffer_format(&choice->caveat,
                          "host time only, since CANN's " CANN_FRONT " was not found (%s)",
                          buffer_text(&why));
        result = choose_ours(EMBEDDED_FILE, choice);
    }
    buffer_free(&why);
    return result;
}

static bool is(const char *collector, const char *keyword)
{
    return strcmp(collector ? collector : "auto", keyword) == 0;
}

ge_prof_result library_choose(const char *collector, struct library_choice *choice)
{
    IN_LIBC;
    *choice = (struct library_choice){0};
    if (is(collector, "embedded"))
        return choose_ours(EMBEDDED_FILE, choice);
    if (is(collector, "direct") && !libraries.cann_is_banned)
        return choose_ours(DIRECT_FILE, choice);
    bool by_path = collector && *collector == '/';
    if (by_path || !libraries.cann_is_banned) {
        ge_prof_result result =
            by_path ? choose_path(collector, choice) : choose_cann(is(collector, "auto"), choice);
        if (result || !libraries.cann_is_banned || !choice->library->traits->uses_cann)
            return result;
    }
    *choice = (struct library_choice){0};
    buffer_add_text(&choice->caveat,
                    "host time only, from the embedded collector: CANN was initialised before this "
                    "process was forked, and does not survive that; initialise it after the fork");
    log_warning("%s", buffer_text(&choice->caveat));
    return choose_ours(EMBEDDED_FILE, choice);
}

const struct library *library_already_loaded(const char *collector)
{
    IN_LIBC;
    void *handle = NULL;
    if (libraries.cann_is_banned)
        return NULL;
    if (is(collector, "auto") || is(collector, "cann"))
        handle = loaded_open(CANN_FRONT);
    else if (*collector == '/')
        handle = dlopen(collector, RTLD_LAZY | RTLD_NOLOAD);
    struct library_choice choice = {0};
    return handle && bind(handle, &choice) == GE_PROF_OK ? choice.library : NULL;
}

void library_release(const struct library *library)
{
    IN_LIBC;
    dlclose(library->handle);
    libraries.slots[library->slot].handle = NULL;
}

bool library_cann_is_in_use(void)
{
    return !libraries.we_loaded_back && loaded_has(CANN_BACK);
}

void library_note_init(bool was_in_use)
{
    libraries.called_cann = true;
    libraries.we_loaded_back = !was_in_use && loaded_has(CANN_BACK);
}

bool library_has_called_cann(void)
{
    return libraries.called_cann;
}

bool library_cann_is_initialised(void)
{
    return libraries.called_cann || loaded_has(CANN_BACK);
}

void library_ban_cann(void)
{
    libraries.cann_is_banned = true;
}
