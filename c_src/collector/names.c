#include "collector/names.h"

#include "collector/faults.h"
#include "collector/ring.h"
#include "collector/streams.h"
#include "core/base/locks.h"
#include "core/base/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKET_BITS = 14, MAX_MEGABYTES = 32, PREFIX_SIZE = 24 };

struct name {
    struct name *same_bucket, *newer;
    uint64_t key; /* the id, or the level and the type */
    uint16_t stream, size;
    char line[]; /* "<key>:<text>\n", then the text again for a type */
};

/* This guards all but the buckets, which are read without it: names are never changed or freed.
 * It is held while appending to the ring, but never while waiting for room. */
pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct name *oldest, *newest, *unsent;
    size_t bytes;
    struct name *_Atomic buckets[1 << BUCKET_BITS];
} names;

static struct name *_Atomic *bucket_of(uint64_t key)
{
    return &names.buckets[key * 0x9E3779B97F4A7C15u >> (64 - BUCKET_BITS)];
}

static const struct name *find(uint16_t stream, uint64_t key)
{
    const struct name *name = atomic_load_explicit(bucket_of(key), memory_order_acquire);
    while (name && (name->key != key || name->stream != stream))
        name = name->same_bucket;
    return name;
}

static struct name *make(uint16_t stream, uint64_t key, const char *text, size_t length)
{
    enum { MAX_TEXT = RING_MAX_ENTRY - PREFIX_SIZE, WORST_GROWTH = 3 };
    size_t room = length < MAX_TEXT / WORST_GROWTH ? length * WORST_GROWTH : MAX_TEXT;
    struct name *name = malloc(sizeof *name + PREFIX_SIZE + 2 * room);
    if (!name)
        return NULL;
    int prefix = stream == STREAM_TYPES ? snprintf(name->line, PREFIX_SIZE,
                                                   "%u_%u:", (unsigned)(key >> 32), (unsigned)key)
                                        : snprintf(name->line, PREFIX_SIZE, "%" PRIu64 ":", key);
    char *clean = name->line + prefix;
    size_t size = utf8_copy_line(clean, room, &text, &length);
    clean[size] = '\n';
    size_t copied = stream == STREAM_TYPES ? size : 0;
    memcpy(clean + size + 1, clean, copied);
    clean[size + 1 + copied] = '\0';
    name->newer = NULL;
    name->key = key;
    name->stream = stream;
    name->size = (uint16_t)((size_t)prefix + size + 1);
    struct name *shrunk = realloc(name, sizeof *name + name->size + copied + 1);
    return shrunk ? shrunk : name;
}

static bool flush_locked(void)
{
    for (struct name *name; (name = names.unsent); names.unsent = name->newer) {
        enum ring_result result =
            ring_try_append((RingEntry){name->stream, name->size, 0}, name->line);
        if (result != RING_STORED)
            return result == RING_FULL;
    }
    return false;
}

/* Takes over `name`. Returns false if there is no room for it. */
static bool insert(struct name *name)
{
    HOLD(&names_lock);
    const struct name *known = find(name->stream, name->key);
    bool same = known && known->size == name->size && !memcmp(known->line, name->line, name->size);
    if (same || names.bytes > (size_t)MAX_MEGABYTES << 20) {
        free(name);
        return same;
    }
    names.bytes += sizeof *name + name->size;
    name->same_bucket = *bucket_of(name->key);
    *bucket_of(name->key) = name;
    *(names.newest ? &names.newest->newer : &names.oldest) = name;
    names.newest = name;
    if (!names.unsent)
        names.unsent = name;
    flush_locked();
    return true;
}

static void add(uint16_t stream, uint64_t key, const char *text, size_t length)
{
    KEEP_ERRNO;
    struct name *name = make(stream, key, text, length);
    if (!name || !insert(name))
        faults_report(NOT_OF_DISK, "the name dictionary is full (%d MB); new names show as ids",
                      MAX_MEGABYTES);
}

bool names_has(uint64_t id)
{
    return find(STREAM_HASHES, id) != NULL;
}

void names_add(uint64_t id, const char *text, size_t length)
{
    if (!names_has(id))
        add(STREAM_HASHES, id, text, length);
}

uint64_t names_id(const char *text, size_t length)
{
    if (!text || !length)
        return UINT64_MAX;
    uint32_t high = 0, low = 0;
    for (size_t i = 0; i < length; i++) { /* plain char, whose sign differs by CPU, as in CANN */
        high = high * 29 + (uint32_t)(int)text[i];
        low = low * 131 + (uint32_t)(int)text[i];
    }
    uint64_t id = (uint64_t)high << 32 | low;
    names_add(id, text, length);
    return id;
}

void names_add_type(uint16_t level, uint32_t type, const char *name, size_t length)
{
    add(STREAM_TYPES, (uint64_t)level << 32 | type, name, length);
}

const char *names_of_type(uint16_t level, uint32_t type)
{
    const struct name *name = find(STREAM_TYPES, (uint64_t)level << 32 | type);
    return name ? name->line + name->size : NULL;
}

void names_resend(void)
{
    HOLD(&names_lock);
    names.unsent = names.oldest;
}

bool names_flush(void)
{
    HOLD(&names_lock);
    return flush_locked();
}
