// Reports everything for itself, with each guard.
#include <acl/acl.h>
#include <ge_prof.hpp>

#include <unistd.h>

static uint32_t load(const char *path, const char *name)
{
    uint32_t id = 0;
    ge_prof::Load load(path, name);
    if (load.set_code(aclmdlLoadFromFile(path, &id)) == ACL_SUCCESS)
        load.set_model_id(id);
    return id;
}

static void infer(uint32_t id, const char *request_id, bool throws)
{
    ge_prof::Request request("POST /infer", request_id);
    {
        ge_prof::Range range("decode");
        usleep(1000);
    }
    ge_prof::Execution run(id);
    run.set_code(aclmdlExecute(id, nullptr, nullptr));
    if (throws)
        throw 1;
}

int main()
{
    if (ge_prof_init(nullptr) || aclInit(nullptr) || aclrtSetDevice(0))
        return 1;
    uint32_t id = load("det.om", "guarded");
    load("missing.om", nullptr);
    try {
        ge_prof::Load load("bytes", 5, "thrown");
        throw 1;
    } catch (int) {
    }
    infer(id, "first", false);
    try {
        infer(id, "second", true);
    } catch (int) {
    }
    aclmdlLoadFromFile("det.om", &id);
    ge_prof_model_report_load(id, "afterwards");
    ge_prof_span span = ge_prof_execute_begin();
    aclmdlExecute(id, nullptr, nullptr);
    ge_prof_execute_end(span, id);
    ge_prof_deinit();
}
