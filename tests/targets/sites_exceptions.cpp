// Exceptions pass through patched code, and land next to sites.
/* Build with: -no-pie -fno-pie */
#include <atomic>
#include <functional>
#include <stdexcept>
#include <thread>

static std::atomic<int> unwound;
static std::atomic<int> caught;

struct guard {
    ~guard()
    {
        unwound++;
    }
};

[[gnu::noinline]] static void descend(const std::function<void()> &last, int depth)
{
    const guard counted;
    depth > 0 ? descend(last, depth - 1) : last();
}

static void work()
{
    for (int i = 0; i < 3; i++) {
        try {
            descend([] { throw std::runtime_error("deep"); }, 4);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
}

int main()
{
    std::thread first(work);
    std::thread second(work);
    first.join();
    second.join();
    return caught != 6 || unwound != 30;
}
