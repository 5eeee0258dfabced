/* Any bytes as a config. What the reader hands on must be strict JSON. */
#include "core/config/config.h"
#include "private.h"

#include <stdint.h>
#include <stdlib.h>

static void require_strict(const char *text)
{
    struct json_document document;
    if (!json_check(text, &document) || document.liberty[JSON_COMMENT] ||
        document.liberty[JSON_TRAILING_COMMA] || document.liberty[JSON_ODD_SPACE])
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config *config = config_read(
        (struct config_source){.bytes = (const char *)data, .size = size}, "{\"attach\":true}");
    for (int dialect = 0; dialect < DIALECT_COUNT && !config->findings.has_error; dialect++)
        require_strict(config->profiler->text[dialect]);
    config_free(config);
    ge_prof_private_config_free(ge_prof_private_config_read(NULL, (const char *)data, size));
    return 0;
}
