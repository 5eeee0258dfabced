#include "api/error_text.h"

#include "core/base/locks.h"
#include "core/cann.h"
#include "posix/files.h"
#include "recorder/journal/journal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define MODE_KEY "\"err_msg_mode\""
enum { MAX_HELD = 64 << 10, MAX_CONFIG = 1 << 20 };

struct texts {
    struct buffer held, given;
};

static pthread_key_t key;
static bool has_key;
static atomic_bool is_shared; /* CANN keeps one text for all threads */

static __thread bool has_unread; /* CANN has the text of a hooked call's failure */

static void free_texts(void *own)
{
    struct texts *texts = own;
    buffer_free(&texts->held);
    buffer_free(&texts->given);
    free(texts);
}

__attribute__((constructor)) static void make_key(void)
{
    has_key = pthread_key_create(&key, free_texts) == 0;
}

static struct texts *own_texts(void)
{
    struct texts *texts = has_key ? pthread_getspecific(key) : NULL;
    if (has_key && !texts)
        pthread_setspecific(key, calloc(1, sizeof *texts));
    return has_key ? pthread_getspecific(key) : NULL;
}

void error_text_note_config(const char *path)
{
    KEEP_ERRNO;
    char *text = path && *path ? malloc(MAX_CONFIG) : NULL;
    const char *at =
        text && file_read_start(AT_FDCWD, path, text, MAX_CONFIG) ? strstr(text, MODE_KEY) : NULL;
    at = at ? strpbrk(at, "01") : NULL;
    is_shared = at && *at == '1';
    free(text);
}

/* With no context, CANN adds an error of its own to the text, and repeats its last answer. */
static bool has_context(void)
{
    int32_t (*ask)(int32_t *) = cann_acl_symbol("aclrtGetDevice");
    return !ask || ask(&(int32_t){0}) == 0;
}

bool error_text_is_wanted(void)
{
    KEEP_ERRNO;
    const struct texts *texts = !is_shared && journal_file_number() ? own_texts() : NULL;
    return texts && texts->held.size < MAX_HELD && has_context();
}

void error_text_hold(const char *fresh)
{
    KEEP_ERRNO;
    struct texts *texts = fresh && *fresh ? own_texts() : NULL;
    if (!texts)
        return;
    if (texts->held.size && texts->held.data[texts->held.size - 1] != '\n')
        buffer_add_text(&texts->held, "\n");
    buffer_add_text(&texts->held, fresh);
}

bool error_text_follows_unread(const char *fresh)
{
    bool had_unread = has_unread;
    has_unread = !fresh;
    return had_unread;
}

const char *error_text_give(const char *fresh)
{
    KEEP_ERRNO;
    has_unread = false;
    struct texts *texts = has_key ? pthread_getspecific(key) : NULL;
    if (!texts || !texts->held.size)
        return fresh;
    /* A thread that has lost its context gets the answer that we had, too. */
    bool is_repeated = fresh && strstr(fresh, texts->held.data);
    if (!is_repeated)
        error_text_hold(fresh);
    buffer_free(&texts->given);
    texts->given = texts->held;
    texts->held = (struct buffer){0};
    return is_repeated ? fresh : buffer_text(&texts->given);
}
