#include "recorder/keeper/order.h"

#include "core/base/clocks.h"
#include "posix/files.h"

#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>

enum { MAX_SIZE = 1024, MAX_SECONDS = 86400 };

/* Not with strtod, whose decimal point follows the host's locale. */
static double number_of(struct json_token value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    double number = plain ? strtod_l(word_of(value).text, NULL, plain) : 0;
    if (plain)
        freelocale(plain);
    return number;
}

bool order_read(const char *path, struct order *order)
{
    char text[MAX_SIZE];
    struct json_document document;
    if (!file_read_start(AT_FDCWD, path, text, sizeof text) || !json_check(text, &document) ||
        document.root.kind != JSON_OBJECT)
        return false;
    *order = (struct order){0};
    double seconds = 0, deadline_ns = 0;
    struct json_token key, value;
    for (struct json_lexer in = json_enter(document.root); json_next(&in, &key, &value);) {
        struct word name = word_of(key);
        if (word_is(&name, "id"))
            order->id = word_of(value);
        else if (word_is(&name, "seconds"))
            seconds = number_of(value);
        else if (word_is(&name, "deadline_ns"))
            deadline_ns = number_of(value);
    }
    if (!*order->id.text || !(seconds > 0 && seconds <= MAX_SECONDS))
        return false;
    double left_ns = deadline_ns - (double)clock_wall_ns(), length_ns = seconds * (double)NS_PER_S;
    order->length_ns = left_ns > 0 ? (uint64_t)(left_ns < length_ns ? left_ns : length_ns) : 0;
    return true;
}
