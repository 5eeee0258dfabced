#include "module/models/journal.h"

#include "module/base/status.h"
#include "posix/clocks.h"
#include "posix/files.h"
#include "posix/threads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { JOURNAL_VERSION = 1, MAX_FILE_SIZE = 16 << 20 };

/* Held while writing. */
pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    int fd, pid;
    char token[JOURNAL_TOKEN_SIZE];
    char path[PATH_MAX];
    int folders_made;
    bool file_made, warned;
    uint32_t file_number;
    uint64_t size, preamble_size;
    uint64_t events, events_set_aside;
} journal = {.fd = -1};

static void identify(void)
{
    if (journal.pid)
        return;
    journal.pid = (int)getpid();
    random_letters(journal.token, JOURNAL_TOKEN_SIZE - 1);
}

void journal_process_token(char token[JOURNAL_TOKEN_SIZE])
{
    HOLD(&journal_lock);
    identify();
    memcpy(token, journal.token, JOURNAL_TOKEN_SIZE);
}

static int append(const char *event, uint64_t time_ns, const struct buffer *members)
{
    struct buffer line = {0};
    buffer_format(&line, "{\"version\":%d,\"event\":\"%s\",\"time_ns\":%" PRIu64 "%s",
                  JOURNAL_VERSION, event, time_ns, buffer_text(members));
    uint64_t dropped = status_own_dropped();
    if (dropped)
        buffer_format(&line, ",\"dropped\":%" PRIu64, dropped);
    buffer_add_text(&line, "}\n");
    int error = line.failed || members->failed
                    ? ENOMEM
                    : file_append(journal.fd, journal.size, line.data, line.size);
    if (!error)
        journal.size += line.size;
    buffer_free(&line);
    return error;
}

static int append_header(void)
{
    struct utsname system = {0};
    uname(&system);
    struct buffer members = {0};
    buffer_format(&members, ",\"pid\":%d,\"process\":\"%s\"", journal.pid, journal.token);
    buffer_add_member(&members, "host", system.nodename);
    buffer_add_member(&members, "program", program_invocation_short_name);
    int error = append("process", clock_wall_ns(), &members);
    buffer_free(&members);
    return error;
}

static void close_file(void)
{
    if (journal.fd >= 0)
        close(journal.fd);
    journal.fd = -1;
}

static int open_file(void)
{
    struct stat status;
    journal.fd = file_open(AT_FDCWD, journal.path, 0);
    if (journal.fd < 0 || fstat(journal.fd, &status) != 0)
        return errno;
    /* Tells readers that the process is alive. Unlike a flock, they can test it without taking it.
     */
    fcntl(journal.fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    journal.size = (uint64_t)status.st_size;
    journal.file_made = journal.size == 0;
    if (!journal.file_made)
        return 0;
    journal.file_number++;
    journal.preamble_size = journal.events = 0;
    return append_header();
}

static void discard(void)
{
    close_file();
    if (journal.file_made)
        unlink(journal.path);
    char *slash = strrchr(journal.path, '/');
    if (slash)
        *slash = '\0';
    folder_unmake(journal.path, journal.folders_made);
    *journal.path = '\0';
}

int journal_open(const char *folder)
{
    HOLD(&journal_lock);
    identify();
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/ge_prof_%d_%s.jsonl", folder, journal.pid,
                         journal.token) >= sizeof path - strlen(".old"))
        return ENAMETOOLONG;
    int error = folder_prepare(folder, &journal.folders_made);
    if (error)
        return error;
    close_file();
    if (strcmp(path, journal.path) != 0) {
        journal.file_number++;
        journal.events_set_aside = 0;
        memcpy(journal.path, path, sizeof path);
    }
    journal.file_made = journal.warned = false;
    error = open_file();
    if (error)
        discard();
    status_set(STATUS_JOURNAL, error ? NULL : journal.path);
    return error;
}

void journal_close(void)
{
    HOLD(&journal_lock);
    close_file();
    status_set(STATUS_JOURNAL, NULL);
}

void journal_discard(void)
{
    HOLD(&journal_lock);
    discard();
    status_set(STATUS_JOURNAL, NULL);
}

uint32_t journal_file_number(void)
{
    HOLD(&journal_lock);
    return journal.fd >= 0 ? journal.file_number : 0;
}

static void warn(int error)
{
    if (journal.warned)
        return;
    journal.warned = true;
    struct buffer text = {0};
    buffer_format(&text, "cannot write to %s: %s; its events are dropped and counted", journal.path,
                  error == ENOENT ? "it has been deleted" : strerror(error));
    status_warn_of(buffer_text(&text), true);
    buffer_free(&text);
}

void journal_write(const char *event, uint64_t time_ns, struct buffer *members)
{
    HOLD(&journal_lock);
    int error = journal.fd >= 0 ? append(event, time_ns, members) : 0;
    buffer_free(members);
    journal.events += journal.fd >= 0 && !error;
    if (error) {
        status_count_dropped(1);
        warn(error);
    }
}

bool journal_rotate_if_full(void)
{
    HOLD(&journal_lock);
    if (journal.fd < 0 || journal.size - journal.preamble_size < MAX_FILE_SIZE)
        return false;
    char aside[PATH_MAX + 8];
    (void)snprintf(aside, sizeof aside, "%.*s.old.jsonl",
                   (int)(strlen(journal.path) - strlen(".jsonl")), journal.path);
    if (rename(journal.path, aside) != 0)
        return false;
    status_count_dropped(journal.events_set_aside);
    journal.events_set_aside = journal.events;
    close_file();
    int error = open_file();
    if (error)
        warn(error);
    return true;
}

void journal_end_preamble(void)
{
    HOLD(&journal_lock);
    journal.preamble_size = journal.size;
}

void journal_capture_open(const char *collector, bool ours, const char *folder)
{
    struct buffer members = {0};
    buffer_add_member(&members, "collector", collector);
    buffer_add_member(&members, "owner", ours ? "self" : "other");
    buffer_add_member(&members, "folder", folder);
    journal_write("capture_open", clock_wall_ns(), &members);
}

void journal_capture_folder(const char *folder)
{
    struct buffer members = {0};
    buffer_add_member(&members, "folder", folder);
    journal_write("capture_folder", clock_wall_ns(), &members);
}

void journal_capture_close(void)
{
    journal_write("capture_close", clock_wall_ns(), &(struct buffer){0});
}

void journal_forget(void)
{
    close_file();
    journal.pid = 0;
}
