#include "core/config/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void findings_add(struct findings *findings, enum finding_kind kind, unsigned dialects,
                  const char *at, const char *format, ...)
{
    /* The last place is kept for the first error, so that lesser findings cannot hide it. */
    bool first_error = kind == FINDING_ERROR && !findings->has_error;
    findings->has_error |= first_error;
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    bool kept = (first_error || findings->count < FINDINGS_MAX - 1) &&
                vasprintf(&message, format, arguments) >= 0;
    va_end(arguments);
    if (!kept) {
        findings->left_out++;
        return;
    }
    unsigned place = findings->count++;
    for (; place > 0 && (size_t)findings->items[place - 1].at > (size_t)at; place--)
        findings->items[place] = findings->items[place - 1];
    findings->items[place] = (struct finding){kind, dialects, at, 0, 0, message};
}

void position_advance(struct position *position, const char *to)
{
    for (; position->at < to; position->at++) {
        const char *at = position->at;
        bool line_ends = *at == '\n' || (*at == '\r' && at[1] != '\n');
        position->line += line_ends;
        position->column = line_ends ? 1 : position->column + ((*at & 0xC0) != 0x80);
    }
}

void findings_locate(struct findings *findings, const char *text)
{
    struct position position = {text, 1, 1};
    for (unsigned i = 0; i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        if (!finding->at)
            continue;
        position_advance(&position, finding->at);
        finding->line = position.line;
        finding->column = position.column;
        finding->at = NULL;
    }
}

void finding_describe(const struct finding *finding, const char *source, struct buffer *out)
{
    buffer_add_text(out, source);
    if (finding->line)
        buffer_format(out, ":%u:%u", finding->line, finding->column);
    buffer_format(out, ": %s", finding->message);
}

void findings_free(struct findings *findings)
{
    for (unsigned i = 0; i < findings->count; i++)
        free(findings->items[i].message);
    findings->count = 0;
}
