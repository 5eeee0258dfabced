/* The collector that init would use, and a model's file, as JSON for `ge-prof check`. */
#include "module/base/log.h"
#include "module/link/library.h"
#include "module/models/om.h"
#include "module/private.h"
#include "module/session/capture.h"
#include "module/session/session.h"
#include "posix/loaded.h"
#include "posix/threads.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>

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

char *ge_prof_private_describe_collector(const char *collector)
{
    struct library_choice choice;
    struct buffer out = {0};
    HOLD(&session_lock);
    ge_prof_result result = library_choose(collector, &choice);
    const struct collector_extension *ours = result ? NULL : choice.library->extension;
    const char *unusable = ours && ours->probe ? ours->probe() : NULL;
    if (unusable)
        result = log_error(GE_PROF_ERROR_COLLECTOR, "the %s collector cannot start: %s", ours->name,
                           unusable);
    buffer_add_text(&out, "{\"error\":");
    buffer_add_json(&out, result ? ge_prof_error_message() : NULL);
    if (!result) {
        const struct library *library = choice.library;
        bool is_cann = library->traits->is_cann;
        buffer_add_member(&out, "name", library->traits->name);
        buffer_add_path_member(&out, "library", library_path_of(library->handle));
        buffer_add_member(&out, "caveat", is_cann ? capture_launcher_reason() : choice.caveat.data);
        buffer_add_member(&out, "back_error", is_cann ? load_back(library->handle) : NULL);
    }
    buffer_add_text(&out, "}");
    buffer_free(&choice.caveat);
    return buffer_take(&out);
}

char *ge_prof_private_describe_model(const char *path)
{
    static const char *const states[] = {
        [OM_WHOLE] = "whole", [OM_CUT_SHORT] = "cut_short", [OM_LFS_POINTER] = "lfs_pointer",
        [OM_ZIP] = "zip",     [OM_OTHER] = "not_om",        [OM_UNREADABLE] = "unreadable",
        [OM_ONNX] = "not_om",
    };
    struct om_facts facts;
    om_read_file(path, &facts);
    struct buffer out = {0};
    buffer_format(&out, "{\"state\":\"%s\",\"size\":", states[facts.kind]);
    buffer_format(&out, facts.size < 0 ? "null" : "%" PRId64, facts.size);
    buffer_add_member(&out, "name", *facts.name ? facts.name : NULL);
    buffer_add_member(&out, "soc", *facts.soc ? facts.soc : NULL);
    const char *plain = facts.kind == OM_ONNX ? "an ONNX model, not an OM file" : NULL;
    buffer_add_member(&out, "note", *facts.note ? facts.note : plain);
    buffer_add_text(&out, "}");
    return buffer_take(&out);
}
