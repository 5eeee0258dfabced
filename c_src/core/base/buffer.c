#include "core/base/buffer.h"

#include "core/base/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256 };

static bool reserve(struct buffer *buffer, size_t more)
{
    if (buffer->failed)
        return false;
    if (buffer->data && buffer->size + more < buffer->capacity)
        return true;
    size_t capacity = 2 * buffer->capacity + more + FIRST_CAPACITY;
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (!reserve(buffer, size))
        return;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    size_t length = 0;
    while (reserve(buffer, length)) {
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int needed = vsnprintf(buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        length = needed > 0 ? (size_t)needed : 0;
        if (length < room) {
            buffer->size += length;
            return;
        }
        buffer->data[buffer->size] = '\0';
    }
}

static void add_quoted(struct buffer *buffer, const char *text, size_t size, bool repair)
{
    size_t plain = 0; /* where the run of bytes that need no change starts */
    buffer_add(buffer, "\"", 1);
    for (size_t at = 0; at < size;) {
        uint32_t character;
        size_t length = utf8_decode(text + at, size - at, &character);
        bool escaped = character < ' ' || character == '"' || character == '\\';
        if (!escaped && (length || !repair)) {
            at += length ? length : 1;
            continue;
        }
        buffer_add(buffer, text + plain, at - plain);
        if (!escaped)
            buffer_add_text(buffer, "\xEF\xBF\xBD");
        else
            buffer_format(buffer, character < ' ' ? "\\u%04x" : "\\%c", character);
        plain = ++at;
    }
    buffer_add(buffer, text + plain, size - plain);
    buffer_add(buffer, "\"", 1);
}

void buffer_add_json_bytes(struct buffer *buffer, const char *text, size_t size)
{
    add_quoted(buffer, text, size, false);
}

void buffer_add_member(struct buffer *buffer, const char *key, const char *text)
{
    buffer_format(buffer, ",\"%s\":", key);
    if (text)
        add_quoted(buffer, text, strlen(text), true);
    else
        buffer_add_text(buffer, "null");
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    buffer_add(buffer, "", 0);
    char *text = buffer->failed ? NULL : buffer->data;
    if (text)
        buffer->data = NULL;
    buffer_free(buffer);
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
