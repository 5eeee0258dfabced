/* Reports a model load from C. docs/c.md shows how to build it.
 *
 *     ./load_model acl.json MODEL.om
 *
 * It needs no device: its load is reading the file into memory. A real program calls
 * aclmdlLoadFromFile there, and passes on the id and the code that it gets.
 */
#include <errno.h>
#include <ge_prof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int read_file(const char *path, void **data)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file)
        return errno;
    int ok = fstat(fileno(file), &status) == 0 && (*data = malloc((size_t)status.st_size + 1)) &&
             fread(*data, 1, (size_t)status.st_size, file) == (size_t)status.st_size;
    fclose(file);
    return ok ? 0 : EIO;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s acl.json MODEL.om\n", argv[0]);
        return 2;
    }
    if (ge_prof_init(argv[1]) != GE_PROF_OK) {
        fprintf(stderr, "%s\n", ge_prof_error_message());
        return 1;
    }

    void *data = NULL;
    uint64_t load = ge_prof_load_begin(argv[2], NULL, GE_PROF_NO_DEVICE);
    int code = read_file(argv[2], &data);
    uint32_t id = ge_prof_load_end(load, GE_PROF_NO_MODEL_ID, code, code ? strerror(code) : NULL);

    ge_prof_status *status = ge_prof_status_get();
    if (status)
        printf("%s\n", status->recording ? status->output : status->reason);
    ge_prof_status_free(status);

    free(data);
    ge_prof_model_report_unload(id);
    ge_prof_deinit();
    return code != 0;
}
