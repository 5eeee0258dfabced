// A C++ program written against the release. Once that is out, this file does not change.
#include <ge_prof.hpp>

#include <cassert>
#include <cstring>

int main()
{
    const char *config = R"({"profiler": {"output": "prof"}, "ge_prof": {"monitor": true}})";
    assert(ge_prof_init_with(nullptr, config, nullptr) == GE_PROF_OK);
    ge_prof::Load("det.om", "det", 2).set_model_id(7);
    ge_prof::Load("bytes", 5, "garbled", 2).set_error("not a model");
    assert(ge_prof::Load("missing.om").set_code(145002) == 145002);
    {
        ge_prof::Request request("POST /infer", "r1");
        assert(ge_prof_request_adopt(request.handle()) == request.handle());
        ge_prof::Range range("decode", ge_prof_domain_get("web"));
        ge_prof::Execution(7, "3x512").set_code(0);
    }
    assert(!ge_prof_request_adopt(0));
    ge_prof_model **models = ge_prof_models_get();
    assert(!std::strcmp(models[0]->name, "det") && models[0]->model_id == 7 && !models[1]);
    ge_prof_models_free(models);
    ge_prof_status *status = ge_prof_status_get();
    assert(status->failed_loads == 2);
    ge_prof_status_free(status);
    ge_prof_deinit();
}
