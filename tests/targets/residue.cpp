/* Workers look at the same few variables again and again between calls, which is where a spin must
 * be told from work. Its exit status is a hash of who did which job, and never 0. */
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace
{

std::mutex lock;
std::condition_variable changed;
std::deque<std::function<void()>> jobs;
bool stopping;
unsigned order;

void work(unsigned number)
{
    for (;;) {
        std::function<void()> job;
        {
            std::unique_lock<std::mutex> held(lock);
            changed.wait(held, [] { return stopping || !jobs.empty(); });
            if (jobs.empty())
                return;
            job = std::move(jobs.front());
            jobs.pop_front();
            order = order * 31 + number;
        }
        job();
        changed.notify_all();
    }
}

void rest()
{
    const std::lock_guard<std::mutex> held(lock);
}

} // namespace

int main()
{
    std::vector<std::thread> workers(3);
    for (unsigned i = 0; i < workers.size(); i++)
        workers[i] = std::thread(work, i);
    for (int i = 0; i < 40; i++) {
        const std::lock_guard<std::mutex> held(lock);
        jobs.emplace_back(rest);
        changed.notify_one();
    }
    {
        const std::lock_guard<std::mutex> held(lock);
        stopping = true;
    }
    changed.notify_all();
    for (std::thread &worker : workers)
        worker.join();
    return static_cast<int>(1 + order % 101);
}
