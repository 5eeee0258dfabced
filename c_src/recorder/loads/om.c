#include "recorder/loads/om.h"

#include "core/base/buffer.h"
#include "core/base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAGIC "IMOD"
#define LFS_POINTER "version https://git-lfs"
#define ZIP_MAGIC "PK\x03\x04"
#define SOC_KEY "\x0Bsoc_version\x12"

enum {
    HEADER_SIZE = 256,
    SHORT_LENGTH_AT = 76,
    ENCRYPTED_AT = 80,
    NAME_AT = 84,
    NAME_SIZE = 32,
    LONG_LENGTH_AT = 184,
    MODEL_DEFINITION = 0,
    MAX_PARTITIONS = 64,
    MAX_SKIPPED_FIELDS = 1024,
    MAX_SEARCH = 64 << 20,
    CHUNK_SIZE = 16 << 10,
    SOC_ATTRIBUTE_SIZE = 96,
};

struct source {
    int fd;
    const char *memory;
    uint64_t size;
};

struct extent {
    uint64_t start, end;
};

/* Returns the bytes read, which are fewer at the end and after an error. */
static size_t read_at(const struct source *source, uint64_t offset, void *out, size_t size)
{
    if (offset >= source->size)
        return 0;
    if (size > source->size - offset)
        size = source->size - offset;
    ssize_t got;
    if (source->fd >= 0) {
        got = pread(source->fd, out, size, (off_t)offset);
    } else { /* through the kernel, which answers an unreadable address with an error */
        struct iovec to = {out, size}, from = {(char *)source->memory + offset, size};
        got = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    }
    return got > 0 ? (size_t)got : 0;
}

static uint64_t number_at(const uint8_t *bytes, size_t width)
{
    uint64_t number = 0;
    while (width--)
        number = number << 8 | bytes[width];
    return number;
}

PRINTF_LIKE(3) static void judge(struct om_facts *facts, enum om_kind kind, const char *format, ...)
{
    facts->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(facts->note, sizeof facts->note, format, arguments);
    va_end(arguments);
}

/* The writer cuts names at 31 bytes, even inside a character: that stump is left off. */
static void copy_name(const uint8_t *header, struct om_facts *facts)
{
    const char *name = (const char *)header + NAME_AT;
    size_t size = strnlen(name, NAME_SIZE), last = size;
    while (last > 0 && size - last < UTF8_MAX_BYTES && (name[--last] & 0xC0) == 0x80) {
    }
    uint32_t character;
    if (size >= NAME_SIZE - 1 && !utf8_decode(name + last, size - last, &character))
        size = last;
    utf8_copy_clean(facts->name, sizeof facts->name - 1, &name, &size);
}

/* A wide table has 64-bit entries, and a narrow one 32-bit. */
static struct extent find_definition(const struct source *source, bool wide)
{
    size_t width = wide ? 8 : 4, entry_size = 3 * width;
    uint8_t table[8 + MAX_PARTITIONS * 24] = {0};
    size_t got = read_at(source, HEADER_SIZE, table, sizeof table);
    uint64_t count = number_at(table, 4), body = HEADER_SIZE + width + count * entry_size;
    for (size_t i = 0, at = width; i < count && at + entry_size <= got; i++, at += entry_size) {
        uint64_t offset = number_at(table + at + width, width);
        uint64_t size = number_at(table + at + 2 * width, width);
        if (number_at(table + at, 4) == MODEL_DEFINITION && offset < source->size)
            return (struct extent){body + offset,
                                   body + offset + (size < source->size ? size : source->size)};
    }
    return (struct extent){0, 0};
}

/* The definition is a protobuf message whose graphs, nearly all of it, come before the attributes.
 * Returns the offset of the first field that is not its name, a version or a graph. */
static uint64_t skip_graphs(const struct source *source, struct extent definition)
{
    enum { NAME = 0x0A, VERSION = 0x10, CUSTOM_VERSION = 0x1A, GRAPH = 0x3A, MAX_VARINT = 9 };
    uint64_t at = definition.start;
    for (int fields = 0; fields < MAX_SKIPPED_FIELDS; fields++) {
        uint8_t field[1 + MAX_VARINT] = {0};
        read_at(source, at, field, sizeof field);
        if (*field != NAME && *field != VERSION && *field != CUSTOM_VERSION && *field != GRAPH)
            break;
        uint64_t value = 0, used = 0;
        do {
            value |= (uint64_t)(field[used + 1] & 0x7F) << 7 * used;
        } while (field[++used] & 0x80 && used < MAX_VARINT);
        uint64_t length = 1 + used + (*field == VERSION ? 0 : value);
        if (length > definition.end - at)
            break;
        at += length;
    }
    return at;
}

/* After the key come the value's length, then a string field: its tag, its length and its text. */
static bool parse_soc(const uint8_t *value, const uint8_t *end, struct om_facts *facts)
{
    if (end - value < 3 || value[1] != 0x12 || value[0] != value[2] + 2 ||
        value[2] > end - value - 3)
        return false;
    const char *text = (const char *)value + 3;
    size_t size = value[2];
    utf8_copy_clean(facts->soc, sizeof facts->soc - 1, &text, &size);
    return true;
}

static void find_soc(const struct source *source, struct extent definition, struct om_facts *facts)
{
    uint64_t from = skip_graphs(source, definition);
    uint8_t chunk[CHUNK_SIZE];
    for (uint64_t at = from; at < definition.end && at - from < MAX_SEARCH;
         at += CHUNK_SIZE - SOC_ATTRIBUTE_SIZE) {
        uint64_t left = definition.end - at;
        size_t got = read_at(source, at, chunk, left < CHUNK_SIZE ? left : CHUNK_SIZE);
        const uint8_t *next = chunk, *end = chunk + got;
        while ((next = memmem(next, (size_t)(end - next), SOC_KEY, strlen(SOC_KEY))))
            if (parse_soc(next += strlen(SOC_KEY), end, facts))
                return;
        if (got < CHUNK_SIZE)
            return;
    }
}

static void read_model(const struct source *source, const uint8_t *header, struct om_facts *facts)
{
    copy_name(header, facts);
    uint64_t long_length = number_at(header + LONG_LENGTH_AT, 8);
    uint64_t short_length = number_at(header + SHORT_LENGTH_AT, 4);
    /* Nano's files have a wide table even without the long length. At 12, a wide table has
     * padding, and a narrow one its first partition's size. */
    uint8_t table[16] = {0};
    read_at(source, HEADER_SIZE, table, sizeof table);
    bool wide = long_length || number_at(table + 12, 4) == 0;
    uint64_t length = long_length ? long_length : short_length, body = source->size - HEADER_SIZE;
    if (length > body)
        judge(facts, OM_CUT_SHORT, "cut short: its header promises %" PRIu64 " more bytes",
              length - body);
    else if (length && length < body)
        judge(facts, OM_WHOLE, "%" PRIu64 " bytes longer than its header says", body - length);
    else if (header[ENCRYPTED_AT])
        judge(facts, OM_WHOLE, "encrypted");
    if (!header[ENCRYPTED_AT])
        find_soc(source, find_definition(source, wide), facts);
}

static bool starts_with(const uint8_t *header, const char *text)
{
    return memcmp(header, text, strlen(text)) == 0;
}

/* ONNX is a protobuf message that opens with its small IR version, and then one of a few fields. */
static bool is_onnx(const uint8_t *header)
{
    enum { IR_VERSION = 0x08, MAX_VERSION = 64 };
    static const uint8_t NEXT[] = {0x12, 0x1A, 0x22, 0x28, 0x32, 0x3A, 0x42};
    return header[0] == IR_VERSION && header[1] < MAX_VERSION &&
           memchr(NEXT, header[2], sizeof NEXT);
}

/* Two trainings of one network have one size, and differ nearly everywhere in their weights. */
static uint32_t digest_of(const struct source *source, const uint8_t *header)
{
    enum { SAMPLES = 3, SAMPLE_SIZE = 512 };
    uint64_t words[(HEADER_SIZE + SAMPLES * SAMPLE_SIZE) / 8] = {0}, hash = source->size;
    char *next = (char *)memcpy(words, header, HEADER_SIZE) + HEADER_SIZE;
    uint64_t last = source->size > SAMPLE_SIZE ? source->size - SAMPLE_SIZE : 0;
    for (uint64_t left = SAMPLES; left--; next += SAMPLE_SIZE)
        read_at(source, last - last / SAMPLES * left, next, SAMPLE_SIZE);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        hash = (hash ^ words[i]) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash | 1;
}

static void read_source(const struct source *source, struct om_facts *facts)
{
    uint8_t header[HEADER_SIZE] = {0};
    size_t got = read_at(source, 0, header, sizeof header);
    facts->size = (int64_t)source->size;
    if (!source->size)
        judge(facts, OM_CUT_SHORT, "cut short: it is empty");
    else if (!got)
        judge(facts, OM_UNREADABLE, "cannot be read: %s", strerror(errno));
    else if (starts_with(header, LFS_POINTER))
        judge(facts, OM_LFS_POINTER, "a Git LFS pointer, not the model; run `git lfs pull`");
    else if (starts_with(header, ZIP_MAGIC))
        judge(facts, OM_ZIP, "a ZIP archive: an OM2 model, or not an OM file");
    else if (is_onnx(header))
        facts->kind = OM_ONNX;
    else if (!starts_with(header, MAGIC))
        judge(facts, OM_OTHER, "not an OM file, or an encrypted one");
    else if (got < HEADER_SIZE)
        judge(facts, OM_CUT_SHORT, "cut short: it ends inside its header");
    else
        read_model(source, header, facts);
    facts->digest = got ? digest_of(source, header) : 0;
}

void om_read_file(const char *path, struct om_facts *facts)
{
    *facts = (struct om_facts){.size = -1};
    struct stat status;
    /* Looked at before it is opened: opening a FIFO or a device has effects. */
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        judge(facts, OM_UNREADABLE,
              S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
        return;
    }
    int fd = exists ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0) {
        judge(facts, OM_UNREADABLE, "cannot be read: %s", strerror(errno));
        return;
    }
    read_source(&(struct source){.fd = fd, .size = (uint64_t)status.st_size}, facts);
    close(fd);
}

void om_read_memory(const void *data, size_t size, struct om_facts *facts)
{
    *facts = (struct om_facts){.size = -1};
    read_source(&(struct source){.fd = -1, .memory = data, .size = size <= INT64_MAX ? size : 0},
                facts);
}
