#include "base/pool.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "base/affinity.h"

#ifndef _WIN32
#include <pthread.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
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

// Address space held back while a thread starts, for its exception state.
class Reserve {
 public:
#ifdef __linux__
  Reserve() {
    void* memory = mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    memory_.reset(memory);
  }
#endif
  void release() { memory_.reset(); }

 private:
  [[maybe_unused]] static constexpr std::size_t kBytes = std::size_t{1} << 20;
  struct Unmap {
    void operator()([[maybe_unused]] void* memory) const {
#ifdef __linux__
      munmap(memory, kBytes);
#endif
    }
  };
  std::unique_ptr<void, Unmap> memory_;
};

[[noreturn]] void work(Pool& pool, Reserve& reserve, std::promise<void> started) {
  reserve.release();
  prepare_to_throw();
  affinity::unpin();
  started.set_value();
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

void prepare_to_throw() { [[maybe_unused]] const volatile int unused = std::uncaught_exceptions(); }

void borrow(std::function<void()> serve) {
  Pool& pool = instance();
  const std::scoped_lock lock(pool.mutex);
  if (pool.promised >= pool.threads) {
    Reserve reserve;
    std::promise<void> started;
    const std::future<void> ready = started.get_future();
    try {
      std::thread(work, std::ref(pool), std::ref(reserve), std::move(started)).detach();
    } catch (const std::system_error&) {
      throw std::bad_alloc();
    }
    ready.wait();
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
