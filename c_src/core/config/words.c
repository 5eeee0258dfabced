#include "core/config/words.h"

#include "core/base/utf8.h"

#include <string.h>
#include <strings.h>

struct slice slice_of(const char *text)
{
    return (struct slice){text, (int)strlen(text)};
}

struct slice slice_trim(const char *start, size_t length)
{
    const char *end = start + length, *first = NULL, *last = start;
    for (const char *at = start; at < end;) {
        size_t space = json_space_length(at);
        if (!space && !first)
            first = at;
        at += space ? space : 1;
        if (!space)
            last = at;
    }
    return first ? (struct slice){first, (int)(last - first)} : (struct slice){start, 0};
}

struct word word_of(struct json_token token)
{
    struct buffer text = {0};
    json_token_text(token, &text);
    struct slice trimmed = slice_trim(buffer_text(&text), text.size);
    size_t left = (size_t)trimmed.length;
    struct word word = {.exact = token.kind == JSON_STRING && left == text.size};
    utf8_copy_clean(word.text, sizeof word.text - 1, &trimmed.start, &left);
    buffer_free(&text);
    return word;
}

struct slice words_next(const char **list)
{
    struct slice word = {*list, (int)strcspn(*list, ",")};
    *list += word.length;
    *list += strspn(*list, ", ");
    return word;
}

struct slice words_find(const char *list, struct slice word)
{
    while (*list) {
        struct slice candidate = words_next(&list);
        if (candidate.length == word.length &&
            strncasecmp(candidate.start, word.start, (size_t)word.length) == 0)
            return candidate;
    }
    return (struct slice){NULL, 0};
}

bool word_is(const struct word *word, const char *wanted)
{
    return strcasecmp(word->text, wanted) == 0;
}

int word_truth(const struct word *word)
{
    struct slice text = slice_of(word->text);
    if (words_find("on, true, yes, 1", text).start)
        return 1;
    return words_find("off, false, no, 0", text).start ? 0 : -1;
}
