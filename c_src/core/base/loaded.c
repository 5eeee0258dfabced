#include "core/base/loaded.h"

#include "core/base/locks.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

struct search {
    const char *file_name;
    char path[PATH_MAX];
};

static int match(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    size_t length = strlen(search->file_name);
    if (strncmp(name, search->file_name, length) != 0 || (name[length] && name[length] != '.'))
        return 0;
    (void)snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
    return 1;
}

bool loaded_has(const char *file_name)
{
    IN_LIBC;
    struct search search = {.file_name = file_name};
    return dl_iterate_phdr(match, &search) != 0;
}

void *loaded_open(const char *file_name)
{
    IN_LIBC;
    struct search search = {.file_name = file_name};
    return dl_iterate_phdr(match, &search) ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void *loaded_symbol(const char *file_name, const char *symbol)
{
    IN_LIBC;
    void *handle = loaded_open(file_name);
    if (!handle)
        return NULL;
    void *address = dlsym(handle, symbol);
    dlclose(handle);
    return address;
}

static Dl_info library_of(const void *address)
{
    Dl_info library = {0};
    dladdr(address, &library);
    return library;
}

bool loaded_has_another(const char *file_name, const char *symbol)
{
    IN_LIBC;
    struct search search = {.file_name = file_name};
    Dl_info own = library_of(match);
    return dl_iterate_phdr(match, &search) && strcmp(search.path, own.dli_fname) != 0 &&
           library_of(loaded_symbol(file_name, symbol)).dli_fbase != own.dli_fbase;
}

void loaded_keep_own(void)
{
    IN_LIBC;
    if (!dlopen(library_of(match).dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        (void)dlerror(); /* we are in the program itself */
}
