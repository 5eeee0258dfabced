#include "recorder/loads/thread_names.h"

#include "core/gate.h"
#include "posix/files.h"
#include "private.h"
#include "recorder/loads/loads.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_IN_CAPTURE = 1024 };

static void journal_name(uint32_t thread, const char *name)
{
    static _Atomic uint32_t capture, count;
    if (atomic_exchange(&capture, gate.capture) != gate.capture)
        count = 0;
    if (count++ >= MOST_IN_CAPTURE)
        return;
    struct buffer members = {0};
    buffer_format(&members, ",\"thread\":%u", thread);
    buffer_add_member(&members, "name", name);
    loads_journal_other("thread", clock_now(), &members);
}

void ge_prof_private_name_thread(const char *name)
{
    KEEP_ERRNO;
    char start[128];
    (void)snprintf(start, sizeof start, "%s", name);
    journal_name(gate_this_thread()->tid, start);
}

/* A thread that nobody has named has the process's name. */
void thread_names_journal_systems(void)
{
    char usual[32], name[32], path[NAME_MAX + sizeof "/comm"];
    file_read_start(AT_FDCWD, "/proc/self/comm", usual, sizeof usual);
    DIR *listing = descriptor_list(AT_FDCWD, "/proc/self/task", 0);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        (void)snprintf(path, sizeof path, "%s/comm", entry->d_name);
        if (*entry->d_name == '.' || !file_read_start(dirfd(listing), path, name, sizeof name) ||
            strcmp(name, usual) == 0 || strstr(name, "ge_prof_"))
            continue;
        name[strcspn(name, "\n")] = '\0';
        journal_name((uint32_t)strtoul(entry->d_name, NULL, 10), name);
    }
    if (listing)
        closedir(listing);
}
