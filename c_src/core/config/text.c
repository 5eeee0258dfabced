#include "core/config/text.h"

#include "core/base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BYTES ((size_t)CONFIG_MAX_MEGABYTES << 20)
#define STARTS_WITH(bytes, size, mark)                                                             \
    ((size) >= sizeof(mark) - 1 && memcmp(bytes, mark, sizeof(mark) - 1) == 0)

static char *refuse(struct findings *findings, const char *message)
{
    findings_add(findings, FINDING_ERROR, FOR_BOTH, NULL, "%s", message);
    return NULL;
}

static char *refuse_size(struct findings *findings)
{
    findings_add(findings, FINDING_ERROR, FOR_BOTH, NULL,
                 "it is larger than the limit of %d MB; check that it is the config",
                 CONFIG_MAX_MEGABYTES);
    return NULL;
}

static char *refuse_errno(struct findings *findings)
{
    findings_add(findings, FINDING_ERROR, FOR_BOTH, NULL,
                 "cannot read the config: %s; check the %s", strerror(errno),
                 errno == EACCES ? "permissions" : "path");
    return NULL;
}

static uint32_t unit_at(const char *bytes, bool big_endian)
{
    const unsigned char *pair = (const unsigned char *)bytes;
    return (uint32_t)pair[!big_endian] << 8 | pair[big_endian];
}

static void add_utf16(struct buffer *out, const char *bytes, size_t size)
{
    bool big_endian = *bytes == '\xFE';
    for (size_t at = 2; at + 2 <= size; at += 2) {
        uint32_t character = unit_at(bytes + at, big_endian);
        uint32_t joined =
            at + 4 <= size ? utf16_join(character, unit_at(bytes + at + 2, big_endian)) : 0;
        if (joined) {
            character = joined;
            at += 2;
        }
        char encoded[UTF8_MAX_BYTES];
        buffer_add(
            out, encoded,
            utf8_encode(utf16_is_surrogate(character) ? UTF8_REPLACEMENT : character, encoded));
    }
}

char *config_text_decode(const char *bytes, size_t size, struct findings *findings)
{
    if (size > MAX_BYTES)
        return refuse_size(findings);
    struct buffer text = {0};
    bool utf16 = STARTS_WITH(bytes, size, "\xFF\xFE") || STARTS_WITH(bytes, size, "\xFE\xFF");
    size_t mark = STARTS_WITH(bytes, size, "\xEF\xBB\xBF") ? 3 : 0;
    if (utf16)
        add_utf16(&text, bytes, size);
    else
        buffer_add(&text, bytes + mark, size - mark);
    if (strlen(buffer_text(&text)) != text.size) {
        buffer_free(&text);
        return refuse(findings, "it is a binary file, UTF-32, or UTF-16 with no byte-order mark; "
                                "save the config as UTF-8 text");
    }
    char *result = buffer_take(&text);
    if (!result)
        return refuse(findings, "memory has run out");
    if (utf16)
        findings_add(findings, FINDING_FORGIVEN, FOR_BOTH, result,
                     "the file is UTF-16; save it as UTF-8");
    return result;
}

static char *read_open_file(int fd, struct findings *findings)
{
    struct buffer bytes = {0};
    char chunk[8192];
    ssize_t got = 0;
    while (bytes.size <= MAX_BYTES && !bytes.failed && (got = read(fd, chunk, sizeof chunk)) != 0) {
        if (got > 0)
            buffer_add(&bytes, chunk, (size_t)got);
        else if (errno != EINTR)
            break;
    }
    char *text = got < 0 || bytes.failed
                     ? refuse_errno(findings)
                     : config_text_decode(buffer_text(&bytes), bytes.size, findings);
    buffer_free(&bytes);
    return text;
}

char *config_text_read(const char *path, struct findings *findings)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return refuse_errno(findings);
    if (S_ISDIR(status.st_mode))
        return refuse(findings,
                      "it is a folder (directory), not a file; give the path of acl.json");
    if (S_ISFIFO(status.st_mode))
        return refuse(findings,
                      "it is a FIFO (pipe), not a regular file; save the config to a file");
    if (!S_ISREG(status.st_mode))
        return refuse(findings, "it is not a regular file; give the path of acl.json");
    if ((size_t)status.st_size > MAX_BYTES)
        return refuse_size(findings);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return refuse_errno(findings);
    char *text = read_open_file(fd, findings);
    close(fd);
    return text;
}
