/* The collector that init would use, and a model's file, for `ge-prof check`. */
#include "core/base/loaded.h"
#include "core/base/locks.h"
#include "core/capture.h"
#include "core/library.h"
#include "core/log.h"
#include "core/session.h"
#include "private.h"
#include "recorder/loads/om.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

/* The folders in which a library's own dlopen looks, which its RUNPATH can add to. */
static Dl_serinfo *search_path_of(void *handle)
{
    Dl_serinfo size;
    if (dlinfo(handle, RTLD_DI_SERINFOSIZE, &size) != 0)
        return NULL;
    Dl_serinfo *info = malloc(size.dls_size);
    if (info && dlinfo(handle, RTLD_DI_SERINFOSIZE, info) == 0 &&
        dlinfo(handle, RTLD_DI_SERINFO, info) == 0)
        return info;
    free(info);
    return NULL;
}

/* Loads the library behind CANN's front as the front would. Returns why it cannot, or NULL. */
static const char *load_back(void *front)
{
    Dl_serinfo *search = search_path_of(front);
    const Dl_serpath *folders = search ? search->dls_serpath : NULL;
    bool loaded = loaded_has(CANN_BACK);
    for (unsigned i = 0; search && !loaded && i < search->dls_cnt; i++) {
        struct buffer path = {0};
        buffer_format(&path, "%s/" CANN_BACK, folders[i].dls_name);
        loaded = dlopen(buffer_text(&path), RTLD_LAZY | RTLD_LOCAL) != NULL;
        buffer_free(&path);
    }
    free(search);
    return loaded || dlopen(CANN_BACK, RTLD_LAZY | RTLD_LOCAL) ? NULL : dlerror();
}

static char *copy(const char *text)
{
    return text ? strdup(text) : NULL;
}

struct ge_prof_private_collector ge_prof_private_collector_find(const char *collector)
{
    struct library_choice choice;
    struct ge_prof_private_collector out = {0};
    HOLD(&session_lock);
    ge_prof_result result = library_choose(collector, &choice);
    const struct collector_extension *ours = result ? NULL : choice.library->extension;
    const char *unusable = ours && ours->probe ? ours->probe() : NULL;
    if (unusable)
        result = log_error(GE_PROF_ERROR_COLLECTOR, "the %s collector cannot start: %s", ours->name,
                           unusable);
    if (result) {
        out.error = copy(ge_prof_error_message());
    } else {
        bool is_cann = choice.library->traits->is_cann;
        out.name = copy(choice.library->traits->name);
        out.library = copy(library_path_of(choice.library->handle));
        out.caveat = copy(is_cann ? capture_launcher_reason() : choice.caveat.data);
        out.back_error = copy(is_cann ? load_back(choice.library->handle) : NULL);
    }
    buffer_free(&choice.caveat);
    return out;
}

void ge_prof_private_om_read(const char *path, struct om_facts *facts)
{
    om_read_file(path, facts);
}
