#include "settings.h"

#include "msprof_abi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static bool take(const char **at, char wanted)
{
    *at += strspn(*at, BLANKS);
    if (**at != wanted)
        return false;
    *at += wanted != '\0';
    return true;
}

/* Reads up to the closing quote. An escaped character is kept with its backslash. */
static bool take_string(const char **at, char text[PATH_MAX])
{
    size_t length = 0;
    for (; (*at)[length] != '"'; length++) {
        if ((*at)[length] == '\\' && (*at)[++length] == 'u')
            return false;
        if (!(*at)[length])
            return false;
    }
    snprintf(text, PATH_MAX, "%.*s", (int)length, *at);
    *at += length + 1;
    return true;
}

static bool take_value(const char **at, char text[PATH_MAX], settings *result)
{
    if (take(at, '"'))
        return take_string(at, text);
    size_t length = strcspn(*at, BLANKS ",}{[");
    snprintf(text, PATH_MAX, "%.*s", (int)length, *at);
    *at += length;
    result->has_bare_value = true;
    return length > 0;
}

static bool is_one_of(const char *word, const char *words)
{
    char spaced[PATH_MAX + 2];
    snprintf(spaced, sizeof spaced, " %s ", word);
    return strstr(words, spaced) != NULL;
}

static bool apply(settings *result, const char *key, const char *value)
{
    if (is_one_of(key, " switch ")) {
        result->on = is_one_of(value, " on ");
        return !*value || is_one_of(value, " on off ");
    }
    if (is_one_of(key, " task_time task_trace ")) {
        snprintf(result->task_level, sizeof result->task_level, "%.7s", *value ? value : "l0");
        return is_one_of(result->task_level, " on off l0 l1 l2 ") ||
               (is_one_of(key, " task_time ") && is_one_of(value, " l3 "));
    }
    if (is_one_of(key, " output "))
        strcpy(result->output, value);
    return true;
}

static bool read_object(settings *result, const char *at, const char *keys)
{
    char key[PATH_MAX], value[PATH_MAX];
    if (!take(&at, '{'))
        return false;
    if (take(&at, '}'))
        return take(&at, '\0');
    do {
        if (!take(&at, '"') || !take_string(&at, key) || !is_one_of(key, keys))
            return false;
        if (!take(&at, ':') || !take_value(&at, value, result) || !apply(result, key, value))
            return false;
    } while (take(&at, ','));
    return take(&at, '}') && take(&at, '\0');
}

bool settings_read(settings *result, const char *text, size_t length, const char *keys)
{
    *result = (settings){.task_level = "on"};
    char *copy = text ? strndup(text, length) : NULL;
    bool valid = copy && read_object(result, copy, keys);
    free(copy);
    return valid;
}

uint64_t settings_switch(const settings *from, uint64_t usual, uint64_t cleared_by_off)
{
    if (is_one_of(from->task_level, " off "))
        return usual & ~cleared_by_off;
    if (is_one_of(from->task_level, " l0 "))
        return usual & ~(uint64_t)MSPROF_SWITCH_TASK_TIME_L1;
    if (is_one_of(from->task_level, " l2 "))
        return usual | MSPROF_SWITCH_TASK_TIME_L2;
    if (is_one_of(from->task_level, " l3 "))
        return usual | MSPROF_SWITCH_TASK_TIME_L2 | MSPROF_SWITCH_TASK_TIME_L3;
    return usual;
}
