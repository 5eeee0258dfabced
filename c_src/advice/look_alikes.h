/* Explains JSON that was typed with an input method or pasted from a document. */
#ifndef GE_PROF_ADVICE_LOOK_ALIKES_H
#define GE_PROF_ADVICE_LOOK_ALIKES_H

#include "core/base/json.h"
#include "core/config/findings.h"

/* Adds an error for each wrong character that caused the document's failure, if there is any. */
void look_alikes_explain(const struct json_document *failed, struct findings *findings);

#endif
