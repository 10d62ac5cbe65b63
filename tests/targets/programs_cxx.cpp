// std::jthread, futures, atomic waits, a latch and a barrier.
#include <atomic>
#include <barrier>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <latch>
#include <mutex>
#include <thread>

int main()
{
    std::atomic<int> ball{0};
    std::latch started{2};
    std::barrier finished{2};
    std::mutex mutex;
    std::condition_variable_any never;
    const std::jthread idler([&](const std::stop_token &stop) {
        std::unique_lock lock(mutex);
        never.wait(lock, stop, [] { return false; });
    });
    const auto play = [&](int first) {
        started.arrive_and_wait();
        for (int turn = first; turn < 20; turn += 2) {
            for (int seen; (seen = ball.load()) != turn;)
                ball.wait(seen);
            ball.store(turn + 1);
            ball.notify_all();
        }
        finished.arrive_and_wait();
        return ball.load();
    };
    std::future<int> other = std::async(std::launch::async, play, 1);
    const int mine = play(0);
    std::printf("%d %d\n", mine, other.get());
}
