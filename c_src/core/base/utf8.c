#include "core/base/utf8.h"

#include <stdbool.h>
#include <string.h>

size_t utf8_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4)
        return 0;
    size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3F);
    }
    if (value < smallest[length] || value > 0x10FFFF || utf16_is_surrogate(value))
        return 0;
    *character = value;
    return length;
}

size_t utf8_encode(uint32_t character, char out[UTF8_MAX_BYTES])
{
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3F));
    out[0] = (char)(lead[length] | character);
    return length;
}

static inline size_t copy(char *out, size_t room, const char **text, size_t *size, bool one_line)
{
    enum { CONTROL_PICTURES = 0x2400 };
    const char *at = *text, *end = at + *size;
    size_t written = 0;
    while (at < end && written < room) {
        if ((signed char)*at > '\r') {
            out[written++] = *at++;
            continue;
        }
        uint32_t character;
        size_t taken = utf8_decode(at, (size_t)(end - at), &character);
        if (one_line && (character == '\n' || character == '\r'))
            character += CONTROL_PICTURES;
        char encoded[UTF8_MAX_BYTES];
        size_t length = utf8_encode(taken && character ? character : UTF8_REPLACEMENT, encoded);
        if (length > room - written)
            break;
        memcpy(out + written, encoded, length);
        written += length;
        at += taken ? taken : 1;
    }
    *size = (size_t)(end - at);
    *text = at;
    return written;
}

size_t utf8_copy_clean(char *out, size_t room, const char **text, size_t *size)
{
    return copy(out, room, text, size, false);
}

size_t utf8_copy_line(char *out, size_t room, const char **text, size_t *size)
{
    return copy(out, room, text, size, true);
}
