// Loads and runs a model, and exits with no aclFinalize. Its argument is a command to run from a
// destructor that is registered last, and so runs first.
#include <acl/acl.h>

#include <cstdlib>

static const char *command;

int main(int count, char **words)
{
    uint32_t id;
    if (aclInit(nullptr) || aclrtSetDevice(0) || aclmdlLoadFromFile("det.om", &id))
        return 1;
    command = count > 1 ? words[1] : "";
    std::atexit([] { (void)!std::system(command); });
    return aclmdlExecute(id, nullptr, nullptr) != 0;
}
