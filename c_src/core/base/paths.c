#include "core/base/paths.h"

#include "core/base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_parts(struct buffer *out, const char *path)
{
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length != 1 || *path != '.') {
            buffer_add_text(out, "/");
            buffer_add(out, path, length);
        }
        path += length;
    }
}

char *path_absolute(const char *path)
{
    struct buffer out = {0};
    if (*path != '/') {
        char *here = getcwd(NULL, 0);
        if (!here)
            return NULL;
        add_parts(&out, here);
        free(here);
    }
    add_parts(&out, path);
    if (!out.size)
        buffer_add_text(&out, "/");
    return buffer_take(&out);
}
