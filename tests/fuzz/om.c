/* Any bytes as a model. What the reader says of it must be terminated, valid UTF-8. */
#include "recorder/loads/om.h"
#include "core/base/utf8.h"

#include <stdlib.h>
#include <string.h>

static void require_text(const char *text, size_t room)
{
    size_t size = strnlen(text, room);
    uint32_t character;
    if (size == room)
        abort();
    for (size_t at = 0, length; at < size; at += length)
        if (!(length = utf8_decode(text + at, size - at, &character)))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct om_facts facts;
    om_read_memory(data, size, &facts);
    require_text(facts.name, sizeof facts.name);
    require_text(facts.soc, sizeof facts.soc);
    require_text(facts.note, sizeof facts.note);
    return 0;
}
