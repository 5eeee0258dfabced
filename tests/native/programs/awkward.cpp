// Programs that are right without ge_prof, and easily go wrong with it. Built with -DPLUGIN, it is
// a library whose constructor loads a model.
#include <acl/acl.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>

#include <dlfcn.h>
#include <unistd.h>

static uint32_t load(const char *path = "det.om")
{
    uint32_t id = 0;
    aclrtSetDevice(0);
    aclmdlLoadFromFile(path, &id);
    return id;
}

#ifdef PLUGIN

static int warm = (usleep(100000), aclInit(nullptr), aclmdlUnload(load()));

#else

#include <ge_prof.hpp>

static void run(uint32_t id)
{
    aclmdlExecute(id, nullptr, nullptr);
}

static void plugin_beside_loads()
{
    std::atomic<bool> done{false};
    std::thread other([&] {
        while (!done)
            aclmdlUnload(load());
    });
    if (!dlopen("./plugin.so", RTLD_NOW))
        std::abort();
    done = true;
    other.join();
}

static void cancelled_loaders()
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        auto body = [](void *) -> void * {
            pthread_cancel(pthread_self());
            aclrtSetDevice(0);
            uint32_t id;
            aclmdlLoadFromFile(nullptr, &id);
            return nullptr;
        };
        pthread_create(&thread, nullptr, body, nullptr);
        pthread_join(thread, nullptr);
    }
}

static void overlapping_guards(uint32_t id)
{
    ge_prof::Load named("rec.om", "mine");
    uint32_t other = load();
    load("rec.om");
    ge_prof::Execution first(id), second(id), third(other);
    run(id), run(other), run(id);
}

static void exit_within_malloc(uint32_t id)
{
    std::signal(SIGALRM, [](int) { std::exit(0); });
    for (ualarm(20000, 0);; run(id))
        for (int i = 0; i < 100; i++)
            std::free(std::malloc(5000 + i));
}

int main(int, char **words)
{
    std::string which = words[1];
    aclInit(nullptr);
    uint32_t id = load();
    if (which == "plugin")
        plugin_beside_loads();
    if (which == "cancel")
        cancelled_loaders();
    if (which == "guards")
        overlapping_guards(id);
    if (which == "signal")
        exit_within_malloc(id);
    if (which == "_exit")
        run(id), aclFinalize(), _exit(0);
}

#endif
