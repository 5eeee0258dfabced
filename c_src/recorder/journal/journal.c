#include "recorder/journal/journal.h"

#include "core/base/locks.h"
#include "core/status.h"
#include "posix/files.h"

#include <stdlib.h>
#include <string.h>

#define TURN_WAIT_NS (100 * NS_PER_MS)
enum { MAX_FILE_SIZE = 16 << 20, MAX_STALLED_SIZE = 4 << 20, LINE_OVERHEAD = 100 };

struct event {
    struct event *next;
    const char *name; /* NULL stands for a rotation */
    struct instant when;
    size_t size;
    char text[]; /* the members, and then the name */
};

pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char token[JOURNAL_TOKEN_SIZE];
    bool is_open, is_stalled;
    uint32_t file_number;
    uint64_t size, queued_size; /* the first leaves out the file's preamble */
    struct event *oldest, *newest;
} journal;

/* Whoever holds this may wait for the disk, so nothing waits long for it but the life cycle. */
static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
static struct journal_file file;

void journal_process_token(char token[JOURNAL_TOKEN_SIZE])
{
    HOLD(&journal_lock);
    if (!*journal.token)
        random_letters(journal.token, JOURNAL_TOKEN_SIZE - 1);
    memcpy(token, journal.token, JOURNAL_TOKEN_SIZE);
}

static bool enqueue(const char *name, struct instant when, const char *members)
{
    size_t size = strlen(members) + 1, name_size = name ? strlen(name) + 1 : 0;
    struct event *event = malloc(sizeof *event + size + name_size);
    if (!event)
        return false;
    *event = (struct event){.when = when, .size = size + LINE_OVERHEAD};
    memcpy(event->text, members, size);
    event->name = name ? memcpy(event->text + size, name, name_size) : NULL;
    *(journal.oldest ? &journal.newest->next : &journal.oldest) = event;
    journal.newest = event;
    journal.size += event->size;
    journal.queued_size += event->size;
    return true;
}

static struct event *dequeue(void)
{
    HOLD(&journal_lock);
    struct event *event = journal.oldest;
    journal.is_stalled = false;
    if (event) {
        journal.oldest = event->next;
        journal.queued_size -= event->size;
    }
    return event;
}

void journal_add(const char *event, struct instant when, struct buffer *members)
{
    HOLD(&journal_lock);
    bool is_full = journal.is_stalled && journal.queued_size > MAX_STALLED_SIZE;
    if (journal.is_open &&
        (is_full || members->failed || !enqueue(event, when, buffer_text(members))))
        status_count_dropped(1);
    buffer_free(members);
}

static void write_queued(void)
{
    for (struct event *event; (event = dequeue()); free(event))
        if (event->name)
            journal_file_append(&file, event->name, event->when, event->text);
        else
            journal_file_rotate(&file);
}

static bool has_queued(bool *is_stalled)
{
    HOLD(&journal_lock);
    *is_stalled = journal.is_stalled;
    return journal.oldest;
}

static void note_stall(void)
{
    HOLD(&journal_lock);
    journal.is_stalled = true;
    status_warn_of("the journal's disk is not keeping up; its events wait in memory, and past 4 MB "
                   "are dropped and counted",
                   DISK_IS_SLOW);
}

/* It looks again after its turn, for an event whose thread found the turn taken and did not wait.
 */
void journal_flush(void)
{
    KEEP_ERRNO;
    NO_CANCEL;
    for (bool is_stalled; has_queued(&is_stalled); lock_release(&file_lock)) {
        if (!lock_take_within(&file_lock, is_stalled ? 0 : TURN_WAIT_NS)) {
            if (has_queued(&is_stalled))
                note_stall();
            return;
        }
        write_queued();
    }
}

static void set_open(bool is_open, bool is_another_file)
{
    HOLD(&journal_lock);
    journal.is_open = is_open;
    journal.file_number += is_another_file;
    journal.size = is_open ? file.size : 0;
    status_set(STATUS_JOURNAL, is_open ? file.path : NULL);
}

bool journal_tend(void)
{
    if (!lock_take_within(&file_lock, 0))
        return false;
    journal_file_check(&file);
    bool is_new = journal_file_replace_deleted(&file);
    if (is_new)
        set_open(true, true);
    lock_release(&file_lock);
    return is_new;
}

static void finish(void)
{
    set_open(false, false);
    write_queued();
    journal_file_close(&file);
}

int journal_open(const char *folder)
{
    char token[JOURNAL_TOKEN_SIZE], before[PATH_MAX];
    journal_process_token(token);
    HOLD(&file_lock);
    finish();
    memcpy(before, file.path, sizeof before);
    int error = journal_file_open(&file, folder, token);
    set_open(!error, file.is_new || strcmp(before, file.path) != 0);
    return error;
}

void journal_close(void)
{
    HOLD(&file_lock);
    finish();
}

void journal_discard(void)
{
    HOLD(&file_lock);
    finish();
    journal_file_discard(&file);
}

uint32_t journal_file_number(void)
{
    HOLD(&journal_lock);
    return journal.is_open ? journal.file_number : 0;
}

bool journal_rotate_if_full(void)
{
    HOLD(&journal_lock);
    bool rotates =
        journal.is_open && journal.size >= MAX_FILE_SIZE && enqueue(NULL, clock_now(), "");
    journal.file_number += rotates;
    return rotates;
}

void journal_end_preamble(void)
{
    HOLD(&journal_lock);
    journal.size = 0;
}

void journal_capture_open(const char *collector, bool ours, const char *folder)
{
    struct buffer members = {0};
    buffer_add_member(&members, "collector", collector);
    buffer_add_member(&members, "owner", ours ? "self" : "other");
    buffer_add_member(&members, "folder", folder);
    journal_add("capture_open", clock_now(), &members);
}

void journal_capture_folder(const char *folder)
{
    struct buffer members = {0};
    buffer_add_member(&members, "folder", folder);
    journal_add("capture_folder", clock_now(), &members);
}

void journal_capture_close(void)
{
    journal_add("capture_close", clock_now(), &(struct buffer){0});
}

void journal_forget(void)
{
    lock_renew(&file_lock, false);
    journal_file_close(&file);
    for (struct event *event; (event = dequeue());)
        free(event);
    journal.is_open = false;
    *journal.token = '\0';
}
