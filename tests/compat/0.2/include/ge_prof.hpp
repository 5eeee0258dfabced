// Scoped guards over ge_prof.h, for C++11 and later.
//
//     ge_prof::Request request("POST /infer");
//     {
//         ge_prof::Range range("decode");
//         ...
//     }
//     ge_prof::Execution run(model_id);
//     run.set_code(aclmdlExecute(model_id, inputs, outputs));
//
// A load, an execution or a request fails if it is given a code that is not 0, or an error, or if
// an exception leaves its scope. None of these throws, and none can be copied or moved.
#ifndef GE_PROF_HPP
#define GE_PROF_HPP

#include "ge_prof.h"

#include <cstdio>
#include <exception>

namespace ge_prof
{
namespace detail
{

class Scope
{
  public:
    Scope() = default;
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
};

class Outcome : Scope
{
  public:
    // Returns `code`, so that it can be wrapped around a call.
    template <typename Code> Code set_code(Code code) noexcept
    {
        code_ = static_cast<int64_t>(code);
        return code;
    }

    // The text is copied, up to 255 bytes.
    void set_error(const char *error) noexcept
    {
        std::snprintf(error_, sizeof error_, "%s", error && *error ? error : "failed");
    }

  protected:
    Outcome() noexcept : exceptions_(exceptions())
    {
        error_[0] = '\0';
    }

    int64_t code() const noexcept
    {
        return code_;
    }

    const char *error() const noexcept
    {
        return *error_ ? error_ : !code_ && exceptions() > exceptions_ ? "exception" : nullptr;
    }

  private:
    static int exceptions() noexcept
    {
#ifdef __cpp_lib_uncaught_exceptions
        return std::uncaught_exceptions();
#else
        return std::uncaught_exception();
#endif
    }

    int exceptions_;
    int64_t code_ = 0;
    char error_[256];
};

} // namespace detail

class Load : public detail::Outcome
{
  public:
    explicit Load(const char *path, const char *name = nullptr,
                  int32_t device = GE_PROF_NO_DEVICE) noexcept
        : load_(ge_prof_load_begin(path, name, device))
    {
    }

    // For a model in memory.
    Load(const void *data, size_t size, const char *name = nullptr,
         int32_t device = GE_PROF_NO_DEVICE) noexcept
        : load_(ge_prof_load_begin_memory(data, size, name, device))
    {
    }

    ~Load()
    {
        ge_prof_load_end(load_, model_id_, code(), error());
    }

    void set_model_id(uint32_t model_id) noexcept
    {
        model_id_ = model_id;
    }

  private:
    uint64_t load_;
    uint32_t model_id_ = GE_PROF_NO_MODEL_ID;
};

class Execution : public detail::Outcome
{
  public:
    explicit Execution(uint32_t model_id, const char *shapes = nullptr) noexcept
        : model_id_(model_id), span_(ge_prof_execute_begin_with(model_id, shapes))
    {
    }

    ~Execution()
    {
        ge_prof_execute_end_with(span_, model_id_, code(), error());
    }

  private:
    uint32_t model_id_;
    ge_prof_span span_;
};

class Range : detail::Scope
{
  public:
    explicit Range(const char *text, const ge_prof_domain *domain = nullptr) noexcept
        : range_(ge_prof_range_start(domain, text))
    {
    }

    ~Range()
    {
        if (range_)
            ge_prof_range_end(range_);
    }

  private:
    uint64_t range_;
};

// At its end, the thread goes back to the request that it worked for before.
class Request : public detail::Outcome
{
  public:
    explicit Request(const char *route, const char *id = nullptr) noexcept
        : outer_(ge_prof_request_adopt(0)), request_(ge_prof_request_begin(route, id))
    {
    }

    ~Request()
    {
        ge_prof_request_end(request_, code(), error());
        ge_prof_request_adopt(outer_);
    }

    // For ge_prof_request_adopt, on another thread that works for it.
    uint64_t handle() const noexcept
    {
        return request_;
    }

  private:
    uint64_t outer_, request_;
};

} // namespace ge_prof

#endif
