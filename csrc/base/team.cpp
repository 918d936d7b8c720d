#include "base/team.h"

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/pool.h"

namespace widemargin {
namespace {

// Well inside the 0.2 s promised for Ctrl-C, and rare enough that taking the GIL costs nothing.
constexpr double kPollSeconds = 0.025;
constexpr std::chrono::milliseconds kLongestNap{20};
// Long enough to bridge the serial part of a solver's round, since waking takes 50 us or more.
constexpr std::chrono::microseconds kSpin{2000};
// Looks at a value between two yields, which cost a system call each: a microsecond or two.
constexpr int kLooksPerYield = 64;

std::atomic<std::chrono::steady_clock::rep> shared_ticks{0};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

}  // namespace

double shared_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::duration(shared_ticks)).count();
}

struct alignas(64) Team::Loop {
  Team& team;
  const std::function<void(Index)>& task;
  Index count;
  std::atomic<Index> next{0};
};

// The place of one loop on the board. A helper counts itself in before it reads `loop`, and the
// owner clears `loop` before it waits for the count to fall, so no helper sees a loop that is gone.
struct alignas(64) Team::Post {
  std::atomic<bool> taken{false};
  std::atomic<Loop*> loop{nullptr};  // while it has tasks to give out
  std::atomic<int> helpers{0};
};

// Where loops are posted for idle threads to join. Only sleeping and waking take the lock.
struct Team::Board {
  explicit Board(int threads) : posts(threads > 1 ? kPostsPerThread * threads : 0) {}

  // Loops nest about this deep. One that finds no place runs on its own thread.
  static constexpr std::size_t kPostsPerThread = 4;

  // Idle threads spin on this, so it has a cache line to itself.
  struct alignas(64) Version : std::atomic<std::uint64_t> {};

  Version version{};  // rises with each loop posted
  std::vector<Post> posts;
  std::atomic<bool> closed{false};
  std::atomic<int> running{0};  // loops
  std::atomic<int> workers{0};
  std::atomic<int> sleepers{0};
  std::atomic<std::size_t> posts_used{0};
  std::mutex mutex;
  std::condition_variable changed;

  Post* take_post() {
    for (std::size_t k = 0; k < posts.size(); ++k) {
      if (posts[k].taken || posts[k].taken.exchange(true)) continue;
      for (auto used = posts_used.load(); used <= k;) posts_used.compare_exchange_weak(used, k + 1);
      return &posts[k];
    }
    return nullptr;
  }

  void wake() {
    if (sleepers == 0) return;
    const std::scoped_lock lock(mutex);
    changed.notify_all();
  }

  void announce() {
    ++version;
    wake();
  }

  // Returns once is_done(), or after a nap.
  template <class IsDone>
  void await(const IsDone& is_done) {
    const auto until = std::chrono::steady_clock::now() + kSpin;
    do {
      for (int look = 0; look < kLooksPerYield; ++look) {
        if (is_done()) return;
        relax();
      }
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < until);
    std::unique_lock lock(mutex);
    ++sleepers;
    changed.wait_for(lock, kLongestNap, is_done);
    --sleepers;
  }

  // Joins the first loop that has tasks left, if there is one. Outer loops tend to stand first.
  bool help() {
    for (Post& post : std::span(posts).first(posts_used)) {
      if (post.loop == nullptr) continue;
      ++post.helpers;
      Loop* const loop = post.loop;
      if (loop != nullptr) {
        loop->team.drain(*loop);
        post.loop = nullptr;
      }
      // The loop and its team may be gone from here on.
      if (--post.helpers == 0) wake();
      if (loop != nullptr) return true;
    }
    return false;
  }

  void serve() {
    for (auto seen = version.load(); !closed; seen = version.load()) {
      if (!help()) await([&] { return version != seen; });
    }
  }
};

Team::Team(const TeamSettings& settings)
    : settings_(settings), board_(std::make_shared<Board>(settings.threads)) {
  pool::prepare_to_throw();
}

Team::~Team() {
  if (board_->workers == 0) return;
  board_->closed = true;
  board_->announce();
  pool::give_back(board_->workers);
}

int Team::threads_at_hand() const { return 1 + board_->workers; }

double Team::elapsed_seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Team::check() {
  poll();
  if (failed_.load()) std::rethrow_exception(error_);
}

void Team::poll() noexcept {
  if (settings_.poll == nullptr || std::this_thread::get_id() != caller_ || failed_.load()) return;
  if (elapsed_seconds() < last_poll_ + kPollSeconds) return;
  const double partly_done = static_cast<double>(notes_.thousandths_done.load()) / 1000;
  if (!settings_.poll(settings_.host,
                      {notes_.problems_done.load(), partly_done, notes_.violation.load()})) {
    fail(std::make_exception_ptr(Cancelled()));
  }
  last_poll_ = elapsed_seconds();
}

void Team::fail(std::exception_ptr error) noexcept {
  const std::scoped_lock lock(board_->mutex);
  if (failed_.load()) return;
  error_ = std::move(error);
  failed_.store(true);
}

// So that each task of a new loop, and the owner of each loop under way, can have a thread.
void Team::hire_for(Index tasks) {
  const Index wanted = std::min<Index>(threads() - 1, board_->running + tasks - 1);
  if (board_->workers >= wanted) return;
  const std::scoped_lock lock(board_->mutex);
  for (; board_->workers < wanted; ++board_->workers) {
    pool::borrow([board = board_] { board->serve(); });
  }
}

void Team::run(Index count, const std::function<void(Index)>& task) {
  const bool shared = count > 1 && threads() > 1;
  if (shared) hire_for(count);
  Post* const post = shared ? board_->take_post() : nullptr;
  if (post == nullptr) {
    for (Index at = 0; at < count; ++at) {
      check();
      task(at);
    }
    return;
  }
  Loop loop{*this, task, count};
  const bool outermost = board_->running++ == 0;
  post->loop = &loop;
  board_->announce();
  const auto opened = std::chrono::steady_clock::now();
  drain(loop);
  post->loop = nullptr;
  wait_for_helpers(*post, outermost);
  if (outermost) shared_ticks += (std::chrono::steady_clock::now() - opened).count();
  post->taken = false;
  --board_->running;
  check();
}

void Team::drain(Loop& loop) noexcept {
  try {
    for (Index at = loop.next++; at < loop.count; at = loop.next++) {
      check();
      loop.task(at);
    }
  } catch (...) {
    loop.next = loop.count;
    fail(std::current_exception());
  }
}

// The owner of an inner loop only waits: joining another loop could hold up its own for long.
void Team::wait_for_helpers(const Post& post, bool outermost) noexcept {
  for (auto seen = board_->version.load(); post.helpers > 0; seen = board_->version.load()) {
    poll();
    if (outermost && board_->help()) continue;
    board_->await([&] { return post.helpers == 0 || (outermost && board_->version != seen); });
  }
}

}  // namespace widemargin
