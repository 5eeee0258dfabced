#include "recorder/folder/cann_folder.h"

#include "posix/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A name is PROF_<counter>_<time>_<suffix>. The suffix is the pid and letters, or before 8.5 only
 * letters. */
#define PREFIX "PROF_"
enum { MAX_INFO = 1 << 20 }; /* info.json lists every CPU */

static bool info_has_our_pid(int output, const char *name)
{
    char path[PATH_MAX], wanted[32];
    (void)snprintf(path, sizeof path, "%s/host/info.json", name);
    (void)snprintf(wanted, sizeof wanted, "\"pid\":\"%d\"", getpid());
    char *text = malloc(MAX_INFO);
    bool found = text && file_read_start(output, path, text, MAX_INFO) && strstr(text, wanted);
    free(text);
    return found;
}

static bool is_ours(int output, const char *name, time_t since)
{
    const char *suffix = strrchr(name, '_') + 1;
    bool has_pid = isdigit((unsigned char)*suffix);
    struct stat status;
    return (!has_pid || strtol(suffix, NULL, 10) == getpid()) &&
           fstatat(output, name, &status, 0) == 0 && status.st_mtime >= since &&
           (has_pid || info_has_our_pid(output, name));
}

static const char *time_in(const char *name)
{
    return *name ? strchrnul(name + strlen(PREFIX), '_') : name;
}

void cann_folder_find(const char *output, time_t since, char path[PATH_MAX])
{
    char newest[NAME_MAX + 1] = "";
    DIR *folder = descriptor_list(AT_FDCWD, output, 0);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            strcmp(time_in(entry->d_name), time_in(newest)) > 0 &&
            is_ours(dirfd(folder), entry->d_name, since))
            (void)snprintf(newest, sizeof newest, "%s", entry->d_name);
    if (folder)
        closedir(folder);
    *path = '\0';
    if (*newest)
        (void)snprintf(path, PATH_MAX, "%s/%s", output, newest);
}
