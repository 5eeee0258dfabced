/* A growing string. Start it as {0}. Running out of memory sets `failed` and ignores the rest, so
 * that callers check once, at the end. */
#ifndef GE_PROF_BUFFER_H
#define GE_PROF_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

struct buffer {
    char *data; /* NUL-terminated, or NULL while nothing has been added */
    size_t size, capacity;
    bool failed;
};

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_format(struct buffer *buffer, const char *format, ...);

/* Adds a JSON string. Every byte above 0x7F is kept, as a path needs. */
void buffer_add_json_bytes(struct buffer *buffer, const char *text, size_t size);
/* Adds `,"key":` and a JSON string in raw UTF-8, or null for NULL. Invalid bytes become U+FFFD. */
void buffer_add_member(struct buffer *buffer, const char *key, const char *text);

/* The text so far; never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Hands the text over to be freed, and empties the buffer. NULL if it failed. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
