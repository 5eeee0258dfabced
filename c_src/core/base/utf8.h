/* Reading and repairing UTF-8. */
#ifndef GE_PROF_UTF8_H
#define GE_PROF_UTF8_H

#include <stddef.h>
#include <stdint.h>

#define UTF8_MAX_BYTES 4
#define UTF8_REPLACEMENT 0xFFFDu

/* Decodes the first character of `size` > 0 bytes. Returns its length, or 0 if it is invalid. */
size_t utf8_decode(const char *text, size_t size, uint32_t *character);

/* Writes a character, which must not be a surrogate, and returns its length. */
size_t utf8_encode(uint32_t character, char out[UTF8_MAX_BYTES]);

/* Copies as many whole characters as fit in `room` bytes, with U+FFFD for each NUL or invalid
 * byte. Advances *text, reduces *size and returns the bytes written. Adds no terminator. */
size_t utf8_copy_clean(char *out, size_t room, const char **text, size_t *size);

/* The same, with U+240A and U+240D for line feed and carriage return. A capture's dictionaries,
 * and the vendor's exports, end a record at a line break. Our reader turns them back. */
size_t utf8_copy_line(char *out, size_t room, const char **text, size_t *size);

/* The character that a pair of UTF-16 units stands for, or 0 if they are not a surrogate pair. */
static inline uint32_t utf16_join(uint32_t high, uint32_t low)
{
    if (high < 0xD800 || high > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return 0;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

static inline int utf16_is_surrogate(uint32_t unit)
{
    return unit >= 0xD800 && unit <= 0xDFFF;
}

#endif
