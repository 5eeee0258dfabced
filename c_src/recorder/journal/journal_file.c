#include "recorder/journal/journal_file.h"

#include "core/gate.h"
#include "core/status.h"
#include "posix/files.h"
#include "posix/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { JOURNAL_VERSION = 1 };

static int write_line(struct journal_file *file, const char *event, struct instant when,
                      const char *members)
{
    struct buffer line = {0};
    buffer_format(
        &line, "{\"version\":%d,\"event\":\"%s\",\"time_ns\":%" PRIu64 ",\"raw_ns\":%" PRIu64 "%s",
        JOURNAL_VERSION, event, when.wall_ns, when.raw_ns, members);
    uint64_t dropped = status_own_dropped();
    if (dropped)
        buffer_format(&line, ",\"dropped\":%" PRIu64, dropped);
    buffer_add_text(&line, "}\n");
    int error =
        line.failed ? ENOMEM : file_append(file->descriptor.fd, file->size, line.data, line.size);
    if (!error)
        file->size += line.size;
    buffer_free(&line);
    return error;
}

/* Processes with the same boot and time namespace have one CLOCK_MONOTONIC_RAW. */
static void add_boot(struct buffer *members)
{
    char id[sizeof "01234567-89ab-cdef-0123-456789abcdef"], text[2 * sizeof id];
    struct stat space = {0};
    (void)stat("/proc/self/ns/time", &space);
    if (!file_read_start(AT_FDCWD, "/proc/sys/kernel/random/boot_id", id, sizeof id))
        return;
    (void)snprintf(text, sizeof text, "%s/%" PRIu64, id, (uint64_t)space.st_ino);
    buffer_add_member(members, "boot", text);
}

static int write_header(struct journal_file *file)
{
    struct utsname system = {0};
    uname(&system);
    struct buffer members = {0};
    buffer_format(&members, ",\"pid\":%d,\"process\":\"%s\"", (int)getpid(), file->token);
    buffer_add_member(&members, "host", system.nodename);
    add_boot(&members);
    int64_t age_ns = process_age_ns();
    if (age_ns >= 0)
        buffer_format(&members, ",\"age_ns\":%" PRId64, age_ns);
    buffer_add_text(&members, gate_allows(GATE_MONITOR) ? ",\"monitor\":true" : "");
    buffer_add_member(&members, "program", program_invocation_short_name);
    int error = members.failed ? ENOMEM : write_line(file, "process", clock_now(), members.data);
    buffer_free(&members);
    return error;
}

static int open_path(struct journal_file *file, int more_flags)
{
    struct stat status;
    int fd = descriptor_open(&file->descriptor, AT_FDCWD, file->path,
                             O_WRONLY | O_NOFOLLOW | more_flags);
    if (fd < 0 || fstat(fd, &status) != 0)
        return errno;
    /* Shows readers that the process is alive. Unlike a flock, it can be tested without taking it.
     */
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    file->size = (uint64_t)status.st_size;
    file->is_new = file->size == 0;
    if (file->is_new)
        file->events = 0;
    return file->is_new ? write_header(file) : 0;
}

int journal_file_open(struct journal_file *file, const char *folder, const char *token)
{
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/ge_prof_%d_%s.jsonl", folder, (int)getpid(),
                         token) >= sizeof path - strlen(".old"))
        return ENAMETOOLONG;
    int error = folder_prepare(folder, &file->folders_made);
    if (error)
        return error;
    if (strcmp(path, file->path) != 0)
        file->events_set_aside = 0;
    memcpy(file->path, path, sizeof path);
    memcpy(file->token, token, sizeof file->token);
    file->is_new = false;
    error = open_path(file, O_CREAT);
    file->is_open = true;
    if (error)
        journal_file_discard(file);
    return error;
}

void journal_file_close(struct journal_file *file)
{
    descriptor_close(&file->descriptor);
    file->is_open = false;
}

void journal_file_discard(struct journal_file *file)
{
    journal_file_close(file);
    if (file->is_new)
        unlink(file->path);
    *strrchr(file->path, '/') = '\0';
    folder_unmake(file->path, file->folders_made);
}

int journal_file_check(struct journal_file *file)
{
    return !file->is_open || descriptor_get(&file->descriptor) >= 0 ? 0 : open_path(file, 0);
}

bool journal_file_replace_deleted(struct journal_file *file)
{
    struct stat status;
    int fd = file->is_open ? descriptor_get(&file->descriptor) : -1;
    if (!file->is_open || (fd >= 0 && (fstat(fd, &status) != 0 || status.st_nlink)))
        return false;
    descriptor_close(&file->descriptor);
    return open_path(file, O_CREAT) == 0;
}

void journal_file_append(struct journal_file *file, const char *event, struct instant when,
                         const char *members)
{
    int error = journal_file_check(file);
    if (!error)
        error = write_line(file, event, when, members);
    file->events += !error;
    if (!error)
        return;
    status_count_dropped(1);
    struct buffer text = {0};
    buffer_format(&text, "cannot write to %s: %s; its events are dropped and counted", file->path,
                  error == ENOENT ? "it has been deleted" : strerror(error));
    status_warn_of(buffer_text(&text), error);
    buffer_free(&text);
}

void journal_file_rotate(struct journal_file *file)
{
    char aside[PATH_MAX + 8];
    (void)snprintf(aside, sizeof aside, "%.*s.old.jsonl",
                   (int)(strlen(file->path) - strlen(".jsonl")), file->path);
    if (rename(file->path, aside) != 0)
        return;
    status_count_dropped(file->events_set_aside);
    file->events_set_aside = file->events;
    descriptor_close(&file->descriptor);
    open_path(file, O_CREAT); /* if it fails, so will the next append, which says so */
}
