// A lost update between two threads, for reports on C++: names, templates and library frames.
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace shop
{

template <typename Label> class Stock
{
  public:
    __attribute__((noinline)) int count()
    {
        std::lock_guard<std::mutex> guard(mutex_);
        return count_;
    }

    __attribute__((noinline)) void restock()
    {
        const int seen = count();
        std::lock_guard<std::mutex> guard(mutex_);
        count_ = seen + 1;
    }

  private:
    std::mutex mutex_;
    int count_ = 0;
};

} // namespace shop

int main()
{
    auto stock = std::make_unique<shop::Stock<std::string>>();
    std::thread other([&] { stock->restock(); });
    stock->restock();
    other.join();
    if (stock->count() != 2)
        std::abort();
}
