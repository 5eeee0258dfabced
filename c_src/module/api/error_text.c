#include "module/api/error_text.h"

#include "module/models/journal.h"
#include "module/session/devices.h"
#include "posix/files.h"
#include "posix/threads.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define MODE_KEY "\"err_msg_mode\""
enum { MAX_HELD = 64 << 10, MAX_CONFIG = 1 << 20 };

struct texts {
    struct buffer held, given;
    struct buffer last; /* CANN's last answer, which it repeats where it has no device to ask */
};

static pthread_key_t key;
static bool has_key;
static atomic_bool is_shared; /* CANN keeps one text for all threads */

static void free_texts(void *own)
{
    struct texts *texts = own;
    buffer_free(&texts->held);
    buffer_free(&texts->given);
    buffer_free(&texts->last);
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

bool error_text_is_wanted(void)
{
    KEEP_ERRNO;
    const struct texts *texts = !is_shared && journal_file_number() ? own_texts() : NULL;
    return texts && texts->held.size < MAX_HELD;
}

/* Returns how much of `fresh` is new. */
static size_t take_in(struct texts *texts, const char *fresh)
{
    size_t size = strlen(fresh), old = texts->last.size;
    bool repeats = old && size >= old && strcmp(fresh + size - old, texts->last.data) == 0 &&
                   (size > old || devices_current() < 0);
    size_t new_size = repeats ? size - old - (size > old) : size;
    bool needs_break = texts->held.size && texts->held.data[texts->held.size - 1] != '\n';
    if (new_size && needs_break)
        buffer_add_text(&texts->held, "\n");
    buffer_add(&texts->held, fresh, texts->held.size ? new_size : size);
    buffer_free(&texts->last);
    buffer_add_text(&texts->last, fresh);
    return new_size;
}

const char *error_text_hold(const char *fresh)
{
    KEEP_ERRNO;
    struct texts *texts = own_texts();
    size_t size = texts && fresh ? take_in(texts, fresh) : 0;
    if (!size)
        return NULL;
    buffer_free(&texts->given);
    buffer_add(&texts->given, fresh, size);
    return buffer_text(&texts->given);
}

const char *error_text_give(const char *fresh)
{
    KEEP_ERRNO;
    struct texts *texts = own_texts();
    bool had_any = texts && texts->held.size;
    if (texts && fresh)
        take_in(texts, fresh);
    if (texts) {
        buffer_free(&texts->given);
        texts->given = texts->held;
        texts->held = (struct buffer){0};
    }
    return had_any ? buffer_text(&texts->given) : fresh;
}
