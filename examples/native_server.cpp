// Serves each .om file in a folder over HTTP on loopback, and swaps a model when its file changes.
// It uses AscendCL alone, and knows nothing of ge_prof. docs/c.md shows how to build and run it.
//
//     native_server FOLDER PORT [WORKERS [THREADS]]
//     POST /infer/<name>    the input tensor's bytes in, the output tensor's bytes out
#include <acl/acl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fs = std::filesystem;

constexpr int DEVICE = 0;
constexpr size_t MAX_BODY = 256 << 20;

static void check(aclError code, const char *call)
{
    if (code != ACL_SUCCESS)
        throw std::runtime_error(std::string(call) + " gave " + std::to_string(code));
}

// One tensor on the device.
struct Tensor {
    void *memory = nullptr;
    aclDataBuffer *buffer;
    aclmdlDataset *dataset;

    explicit Tensor(size_t size)
    {
        check(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
        buffer = aclCreateDataBuffer(memory, size);
        dataset = aclmdlCreateDataset();
        aclmdlAddDatasetBuffer(dataset, buffer);
    }

    ~Tensor()
    {
        aclmdlDestroyDataset(dataset);
        aclDestroyDataBuffer(buffer);
        aclrtFree(memory);
    }
};

// A model with one input and one output.
class Model
{
  public:
    explicit Model(const fs::path &path)
    {
        check(aclmdlLoadFromFile(path.c_str(), &id_), "aclmdlLoadFromFile");
        aclmdlDesc *description = aclmdlCreateDesc();
        aclmdlGetDesc(description, id_);
        input_size_ = aclmdlGetInputSizeByIndex(description, 0);
        output_size_ = aclmdlGetOutputSizeByIndex(description, 0);
        aclmdlDestroyDesc(description);
    }

    ~Model()
    {
        aclmdlUnload(id_);
    }

    std::string infer(const std::string &data)
    {
        if (data.size() != input_size_)
            throw std::runtime_error("the model takes " + std::to_string(input_size_) + " bytes");
        Tensor input(input_size_), output(output_size_);
        check(aclrtMemcpy(input.memory, input_size_, data.data(), input_size_,
                          ACL_MEMCPY_HOST_TO_DEVICE),
              "aclrtMemcpy");
        std::lock_guard<std::mutex> turn(running_); // ACL runs one model one call at a time
        check(aclmdlExecute(id_, input.dataset, output.dataset), "aclmdlExecute");
        std::string answer(output_size_, '\0');
        check(aclrtMemcpy(answer.data(), output_size_, output.memory, output_size_,
                          ACL_MEMCPY_DEVICE_TO_HOST),
              "aclrtMemcpy");
        return answer;
    }

  private:
    uint32_t id_;
    size_t input_size_, output_size_;
    std::mutex running_;
};

// A model's file, and the newest version of it that loaded.
struct Served {
    fs::path path;
    fs::file_time_type tried;
    std::shared_ptr<Model> model;
    std::mutex swapping;

    std::shared_ptr<Model> current()
    {
        std::lock_guard<std::mutex> turn(swapping);
        try {
            if (fs::file_time_type found = fs::last_write_time(path); found != tried) {
                tried = found;
                model = std::make_shared<Model>(path);
            }
        } catch (const std::exception &error) {
            std::fprintf(stderr, "cannot load %s: %s\n", path.c_str(), error.what());
        }
        return model;
    }
};

using Models = std::map<std::string, Served>;

static std::string infer(Models &models, FILE *request)
{
    char line[1024], name[256] = "";
    size_t size = 0;
    while (std::fgets(line, sizeof line, request) && std::strcmp(line, "\r\n") != 0) {
        std::sscanf(line, "POST /infer/%255s", name);
        std::sscanf(line, "Content-%*1[Ll]ength: %zu", &size);
    }
    std::string body(std::min(size, MAX_BODY), '\0');
    body.resize(std::fread(body.data(), 1, body.size(), request));
    auto found = models.find(name);
    std::shared_ptr<Model> model = found == models.end() ? nullptr : found->second.current();
    if (!model)
        throw std::runtime_error("no such model is loaded");
    return model->infer(body);
}

static void serve(Models &models, int listener, aclrtContext context)
{
    aclrtSetCurrentContext(context);
    for (int client; (client = accept(listener, nullptr, nullptr)) >= 0;) {
        FILE *request = fdopen(client, "r");
        std::string status = "200 OK", body;
        try {
            body = infer(models, request);
        } catch (const std::exception &error) {
            status = "500 Failed";
            body = error.what();
        }
        std::string response = "HTTP/1.0 " + status + "\r\n\r\n" + body;
        send(client, response.data(), response.size(), MSG_NOSIGNAL);
        std::fclose(request);
    }
}

static void work(const fs::path &folder, int listener, int thread_count)
{
    aclrtContext context;
    check(aclInit(nullptr), "aclInit");
    check(aclrtSetDevice(DEVICE), "aclrtSetDevice");
    check(aclrtCreateContext(&context, DEVICE), "aclrtCreateContext");
    {
        Models models;
        for (const fs::path &path : fs::directory_iterator(folder))
            if (path.extension() == ".om") {
                models[path.stem()].path = path;
                models[path.stem()].current();
            }
        std::vector<std::thread> threads;
        for (int i = 0; i < thread_count; i++)
            threads.emplace_back(serve, std::ref(models), listener, context);
        std::fprintf(stderr, "worker %d is ready\n", getpid());
        for (std::thread &thread : threads)
            thread.join();
    }
    aclrtDestroyContext(context);
    aclrtResetDevice(DEVICE);
    aclFinalize();
}

static int listen_on(int port)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (bind(listener, reinterpret_cast<sockaddr *>(&address), size) != 0 ||
        listen(listener, 128) != 0)
        throw std::runtime_error(std::string("cannot listen: ") + std::strerror(errno));
    getsockname(listener, reinterpret_cast<sockaddr *>(&address), &size);
    std::fprintf(stderr, "listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    return listener;
}

int main(int count, char **words)
try {
    if (count < 3)
        throw std::runtime_error("usage: native_server FOLDER PORT [WORKERS [THREADS]]");
    int listener = listen_on(std::atoi(words[2]));
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, nullptr);
    // ACL does not survive a fork, so each worker starts its own.
    for (int left = count > 3 ? std::atoi(words[3]) : 1; left > 0; left--)
        if (fork() == 0) {
            work(words[1], listener, count > 4 ? std::atoi(words[4]) : 4);
            return 0;
        }
    int stop, status, failures = 0;
    sigwait(&stops, &stop);
    shutdown(listener, SHUT_RDWR); // which ends each worker's accept
    while (wait(&status) > 0)
        failures += status != 0;
    return failures != 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
