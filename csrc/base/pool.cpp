#include "base/pool.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace widemargin::pool {
namespace {

struct Pool {
  std::mutex mutex;
  std::condition_variable work_arrived;
  std::deque<std::function<void()>> waiting;
  int threads = 0;
  int promised = 0;
};

// Never destroyed: its threads sleep on it until the process ends.
std::atomic<Pool*> current{nullptr};

#ifndef _WIN32
// A forked child has none of the threads, and perhaps a locked mutex, so it starts afresh.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, []() noexcept { current.store(nullptr); });
#endif

Pool& instance() {
  Pool* existing = current.load();
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<Pool>();
  return current.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

[[noreturn]] void work(Pool& pool) {
  // A thread's exception state is allocated on first use, and failing then aborts the process.
  // Use it now, not when memory has run out.
  [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions();
  for (;;) {
    std::unique_lock lock(pool.mutex);
    pool.work_arrived.wait(lock, [&] { return !pool.waiting.empty(); });
    const std::function<void()> serve = std::move(pool.waiting.front());
    pool.waiting.pop_front();
    lock.unlock();
    serve();
  }
}

}  // namespace

void borrow(std::function<void()> serve) {
  Pool& pool = instance();
  const std::scoped_lock lock(pool.mutex);
  if (pool.promised >= pool.threads) {
    try {
      std::thread(work, std::ref(pool)).detach();
    } catch (const std::system_error&) {
      throw std::bad_alloc();
    }
    ++pool.threads;
  }
  pool.waiting.push_back(std::move(serve));
  ++pool.promised;
  pool.work_arrived.notify_one();
}

void give_back(int count) {
  Pool& pool = instance();
  const std::scoped_lock lock(pool.mutex);
  pool.promised -= count;
}

}  // namespace widemargin::pool
