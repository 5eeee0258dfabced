/* The hooks of the calls that load, execute and unload models. */
#include "preload/errors.h"
#include "preload/load_configs.h"

#define FILE_AT(file) ((struct ge_prof_private_source){.path = (file)})
#define MEMORY(bytes, count) ((struct ge_prof_private_source){.data = (bytes), .size = (count)})
#define MEMBER(bundle, place)                                                                      \
    ((struct ge_prof_private_source){                                                              \
        .is_member = true, .bundle_id = (bundle), .index = (uint32_t)(place)})

/* Each of these is a hook's whole body. The model's id is in the argument `id`. */
#define LOAD(function, from, ...)                                                                  \
    FORWARD(function, __VA_ARGS__);                                                                \
    struct ge_prof_private_source source = from;                                                   \
    struct ge_prof_private_acl_load load = module->before_load(&source);                           \
    DESCRIBE(.kind = GE_PROF_CALL_LOAD);                                                           \
    CALL_THEN(, __VA_ARGS__);                                                                      \
    if (code)                                                                                      \
        module->explain_load(load.number, text, NULL);                                             \
    module->after_load(load, code ? GE_PROF_NO_MODEL_ID : *id, code);                              \
    return code

#define EXECUTE(function, how, on, ...)                                                            \
    FORWARD(function, __VA_ARGS__);                                                                \
    DESCRIBE(.kind = GE_PROF_CALL_##how, .first = id, .second = (uintptr_t)input,                  \
             .answer = (uintptr_t)(on));                                                           \
    CALL_THEN(, __VA_ARGS__);                                                                      \
    return code

#define UNLOAD(function, ...)                                                                      \
    FORWARD(function, __VA_ARGS__);                                                                \
    uint64_t load = module->before_unload(id);                                                     \
    CALL(__VA_ARGS__);                                                                             \
    if (!code)                                                                                     \
        module->unloaded(id, load);                                                                \
    return code

HOOK aclmdlLoadFromFile(const char *path, uint32_t *id)
{
    LOAD(aclmdlLoadFromFile, FILE_AT(path), path, id);
}

HOOK aclmdlLoadFromFileWithMem(const char *path, uint32_t *id, void *work, size_t work_size,
                               void *weights, size_t weights_size)
{
    LOAD(aclmdlLoadFromFileWithMem, FILE_AT(path), path, id, work, work_size, weights,
         weights_size);
}

HOOK aclmdlLoadFromFileWithQ(const char *path, uint32_t *id, const uint32_t *inputs,
                             size_t input_count, const uint32_t *outputs, size_t output_count)
{
    LOAD(aclmdlLoadFromFileWithQ, FILE_AT(path), path, id, inputs, input_count, outputs,
         output_count);
}

HOOK aclmdlLoadFromMem(const void *data, size_t size, uint32_t *id)
{
    LOAD(aclmdlLoadFromMem, MEMORY(data, size), data, size, id);
}

HOOK aclmdlLoadFromMemWithMem(const void *data, size_t size, uint32_t *id, void *work,
                              size_t work_size, void *weights, size_t weights_size)
{
    LOAD(aclmdlLoadFromMemWithMem, MEMORY(data, size), data, size, id, work, work_size, weights,
         weights_size);
}

HOOK aclmdlLoadFromMemWithQ(const void *data, size_t size, uint32_t *id, const uint32_t *inputs,
                            size_t input_count, const uint32_t *outputs, size_t output_count)
{
    LOAD(aclmdlLoadFromMemWithQ, MEMORY(data, size), data, size, id, inputs, input_count, outputs,
         output_count);
}

HOOK aclmdlLoadWithConfig(const void *config, uint32_t *id)
{
    LOAD(aclmdlLoadWithConfig, load_configs_source(config), config, id);
}

HOOK aclmdlLoadFromModel(const void *model, const void *config, uint32_t *id)
{
    LOAD(aclmdlLoadFromModel, FILE_AT(NULL), model, config, id);
}

HOOK aclmdlBundleLoadFromFile(const char *path, uint32_t *id)
{
    LOAD(aclmdlBundleLoadFromFile, FILE_AT(path), path, id);
}

HOOK aclmdlBundleLoadFromMem(const void *data, size_t size, uint32_t *id)
{
    LOAD(aclmdlBundleLoadFromMem, MEMORY(data, size), data, size, id);
}

HOOK aclmdlBundleInitFromFile(const char *path, void *weights, size_t weights_size, uint32_t *id)
{
    LOAD(aclmdlBundleInitFromFile, FILE_AT(path), path, weights, weights_size, id);
}

HOOK aclmdlBundleInitFromMem(const void *data, size_t size, void *weights, size_t weights_size,
                             uint32_t *id)
{
    LOAD(aclmdlBundleInitFromMem, MEMORY(data, size), data, size, weights, weights_size, id);
}

HOOK aclmdlBundleLoadModel(uint32_t bundle_id, size_t index, uint32_t *id)
{
    LOAD(aclmdlBundleLoadModel, MEMBER(bundle_id, index), bundle_id, index, id);
}

HOOK aclmdlBundleLoadModelWithMem(uint32_t bundle_id, size_t index, void *work, size_t work_size,
                                  void *weights, size_t weights_size, uint32_t *id)
{
    LOAD(aclmdlBundleLoadModelWithMem, MEMBER(bundle_id, index), bundle_id, index, work, work_size,
         weights, weights_size, id);
}

HOOK aclmdlBundleLoadModelWithConfig(uint32_t bundle_id, size_t index, void *config, uint32_t *id)
{
    LOAD(aclmdlBundleLoadModelWithConfig, MEMBER(bundle_id, index), bundle_id, index, config, id);
}

HOOK aclmdlBundleGetModelId(uint32_t bundle_id, size_t index, uint32_t *id)
{
    FORWARD(aclmdlBundleGetModelId, bundle_id, index, id);
    CALL(bundle_id, index, id);
    if (!code)
        module->member(*id, bundle_id, (uint32_t)index);
    return code;
}

HOOK aclmdlExecute(uint32_t id, const void *input, void *output)
{
    EXECUTE(aclmdlExecute, RUN, 0, id, input, output);
}

HOOK aclmdlExecuteAsync(uint32_t id, const void *input, void *output, void *stream)
{
    EXECUTE(aclmdlExecuteAsync, LAUNCH, stream, id, input, output, stream);
}

HOOK aclmdlExecuteV2(uint32_t id, const void *input, void *output, void *stream, const void *config)
{
    EXECUTE(aclmdlExecuteV2, RUN, 0, id, input, output, stream, config);
}

HOOK aclmdlExecuteAsyncV2(uint32_t id, const void *input, void *output, void *stream,
                          const void *config)
{
    EXECUTE(aclmdlExecuteAsyncV2, LAUNCH, stream, id, input, output, stream, config);
}

HOOK aclmdlUnload(uint32_t id)
{
    UNLOAD(aclmdlUnload, id);
}

HOOK aclmdlBundleUnload(uint32_t id)
{
    UNLOAD(aclmdlBundleUnload, id);
}

HOOK aclmdlBundleUnloadModel(uint32_t bundle_id, uint32_t id)
{
    UNLOAD(aclmdlBundleUnloadModel, bundle_id, id);
}
