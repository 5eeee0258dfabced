#include "direct/symbols.h"

#include "collector/faults.h"
#include "core/cann.h"
#include "msprof_abi.h"

#include <dlfcn.h>
#include <string.h>

int32_t symbols_resolve(struct symbols *library, const struct symbol *wanted)
{
    if (library->resolved)
        return MSPROF_OK;
    struct buffer why = {0};
    void *handle = cann_open(library->file, &why);
    if (!handle)
        faults_fail(MSPROF_FAILED, "cannot load %s (%s); %s", library->file, buffer_text(&why),
                    library->remedy);
    buffer_free(&why);
    if (!handle)
        return MSPROF_FAILED;
    for (; wanted->name; wanted++) {
        void *address = dlsym(handle, wanted->name);
        memcpy(wanted->pointer, (const void *)&address, sizeof address);
        if (!address && wanted->required) {
            dlclose(handle);
            return faults_fail(MSPROF_FAILED,
                               "%s lacks %s, so it is too old or is nano's; " SYMBOLS_TOO_OLD,
                               library->file, wanted->name);
        }
    }
    library->resolved = true;
    return MSPROF_OK;
}
