#include "preload/errors.h"

#include <errno.h>

__attribute__((visibility("default"))) const char *aclGetRecentErrMsg(void);

static const char *ask_cann(void)
{
    static void *_Atomic found;
    if (!found)
        found = forward_find("aclGetRecentErrMsg", aclGetRecentErrMsg);
    __typeof__(&aclGetRecentErrMsg) real = found;
    return real ? real() : NULL;
}

const char *errors_tell(struct ge_prof_private_call *call, acl_error code)
{
    int kept_errno = errno;
    const char *text = forward_module->wants_text_of(call, code) ? ask_cann() : NULL;
    forward_module->failed(call, code, text);
    errno = kept_errno;
    return text;
}

const char *aclGetRecentErrMsg(void)
{
    const char *text = ask_cann();
    return forward_module ? forward_module->error_text(text) : text;
}
