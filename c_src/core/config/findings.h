/* What is wrong with a config, and where. Each message is "cause; remedy". */
#ifndef GE_PROF_CONFIG_FINDINGS_H
#define GE_PROF_CONFIG_FINDINGS_H

#include "core/base/buffer.h"
#include "core/config/dialect.h"

enum { FOR_FULL = 1 << DIALECT_FULL, FOR_NANO = 1 << DIALECT_NANO, FOR_BOTH = FOR_FULL | FOR_NANO };

enum finding_kind {
    FINDING_ERROR,      /* ge_prof cannot tell what is meant */
    FINDING_FORGIVEN,   /* acl.init refuses it; ge_prof reads it as it was meant */
    FINDING_DOUBTFUL,   /* acl.init refuses it; ge_prof passes it on or leaves it out */
    FINDING_MISLEADING, /* it does not do what it seems to */
};

#define FINDINGS_MAX 100

struct finding {
    enum finding_kind kind;
    unsigned dialects;
    const char *at;        /* into the config's text until findings_locate; NULL for nowhere */
    unsigned line, column; /* from 1, in characters; 0 for nowhere */
    char *message;
};

struct findings {
    struct finding items[FINDINGS_MAX];
    unsigned count;
    size_t left_out;
    bool has_error;
};

PRINTF_LIKE(5)
void findings_add(struct findings *findings, enum finding_kind kind, unsigned dialects,
                  const char *at, const char *format, ...);

/* A place in a text. It starts as {text, 1, 1}, and moves forward only. */
struct position {
    const char *at;
    unsigned line, column;
};

void position_advance(struct position *position, const char *to);

/* Turns their places in `text`, by which they are sorted, into lines and columns. */
void findings_locate(struct findings *findings, const char *text);

/* Adds "source:line:column: message". */
void finding_describe(const struct finding *finding, const char *source, struct buffer *out);

void findings_free(struct findings *findings);

#endif
