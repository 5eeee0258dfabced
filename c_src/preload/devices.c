/* The hooks of ACL's start and end, its devices and its contexts. */
#include "preload/errors.h"

HOOK aclInit(const char *config_path)
{
    FORWARD(aclInit, config_path);
    module->before_init();
    CALL(config_path);
    module->after_init(code ? NULL : config_path);
    return code;
}

HOOK aclFinalize(void)
{
    FORWARD(aclFinalize, );
    CALL();
    if (!code)
        module->finalized();
    return code;
}

HOOK aclFinalizeReference(uint64_t *references)
{
    FORWARD(aclFinalizeReference, references);
    uint64_t own = 0, *left = references ? references : &own;
    CALL(left);
    if (!code && !*left)
        module->finalized();
    return code;
}

HOOK aclprofFinalize(void)
{
    FORWARD(aclprofFinalize, );
    acl_error code = module->refuses_prof_finalize() ? ACL_PROFILER_IS_RUNNING : real();
    module->note_profiler(false);
    return code;
}

HOOK aclprofInit(const char *folder, size_t size)
{
    FORWARD(aclprofInit, folder, size);
    module->note_profiler(true);
    acl_error code = real(folder, size);
    if (code && code != ACL_PROFILER_IS_RUNNING)
        module->note_profiler(false);
    return code;
}

HOOK aclrtSetDevice(int32_t device)
{
    FORWARD(aclrtSetDevice, device);
    uint64_t began_ns = module->before_open();
    CALL(device);
    module->after_open(began_ns, device, false, 0, code);
    return code;
}

HOOK aclrtCreateContext(void **context, int32_t device)
{
    FORWARD(aclrtCreateContext, context, device);
    uint64_t began_ns = module->before_open();
    CALL(context, device);
    module->after_open(began_ns, device, true, code ? 0 : (uintptr_t)*context, code);
    return code;
}

HOOK aclrtSetCurrentContext(void *context)
{
    FORWARD(aclrtSetCurrentContext, context);
    CALL(context);
    if (!code)
        module->context_set((uintptr_t)context);
    return code;
}

HOOK aclrtDestroyContext(void *context)
{
    FORWARD(aclrtDestroyContext, context);
    CALL(context);
    if (!code)
        module->context_destroyed((uintptr_t)context);
    return code;
}

HOOK aclrtResetDevice(int32_t device)
{
    FORWARD(aclrtResetDevice, device);
    CALL(device);
    if (!code)
        module->reset(device, false);
    return code;
}

HOOK aclrtResetDeviceForce(int32_t device)
{
    FORWARD(aclrtResetDeviceForce, device);
    CALL(device);
    if (!code)
        module->reset(device, true);
    return code;
}
