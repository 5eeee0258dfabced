#include "stored.h"

#include "check.h"
#include "msprof_abi.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

size_t stored_count_paths(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static char *append_file(char *data, size_t *size, const char *path)
{
    struct stat file;
    FILE *input = fopen(path, "rb");
    CHECK(input && stat(path, &file) == 0);
    data = realloc(data, *size + file.st_size + 1);
    CHECK(data);
    *size += fread(data + *size, 1, file.st_size, input);
    data[*size] = '\0';
    fclose(input);
    return data;
}

void *stored_read(const char *folders, const char *stream, size_t record_size, size_t *count)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/host/data/%s.slice_*[0-9]", folders, stream);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    char *data = calloc(1, 1);
    size_t size = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        data = append_file(data, &size, found.gl_pathv[i]);
        CHECK_EQUAL(size % record_size, 0);
    }
    globfree(&found);
    *count = size / record_size;
    return data;
}

size_t stored_count_loads(const char *folders)
{
    size_t count;
    free(stored_read(folders, STORED_LOADS, sizeof(MsprofAdditionalInfo), &count));
    return count;
}
