#include "base/team.h"

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "base/pool.h"

namespace widemargin {
namespace {

// Well inside the 0.2 s promised for Ctrl-C, and rare enough that taking the GIL costs nothing.
constexpr double kPollSeconds = 0.025;
constexpr std::chrono::milliseconds kLongestNap{20};
// Long enough to bridge the serial part of a solver's round, since waking takes 50 us or more.
constexpr std::chrono::microseconds kSpin{1000};

}  // namespace

struct Team::Loop {
  Team& team;
  const std::function<void(Index)>& task;
  Index count;
  bool outermost = false;
  std::atomic<Index> next{0};
  std::atomic<int> helpers{0};
};

// Where loops are posted for idle threads to join.
struct Team::Board {
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<std::uint64_t> version{0};
  std::atomic<bool> closed{false};
  std::vector<Loop*> open;
  int running = 0;

  void announce() {
    {
      const std::scoped_lock lock(mutex);
      ++version;
    }
    changed.notify_all();
  }

  void await_change(std::uint64_t seen) {
    const auto until = std::chrono::steady_clock::now() + kSpin;
    while (version.load() == seen) {
      if (std::chrono::steady_clock::now() > until) {
        std::unique_lock lock(mutex);
        changed.wait_for(lock, kLongestNap, [&] { return version.load() != seen; });
        return;
      }
      std::this_thread::yield();
    }
  }

  // Joins the oldest loop that has tasks left, if there is one.
  bool help() {
    std::unique_lock lock(mutex);
    const auto found =
        std::ranges::find_if(open, [](Loop* loop) { return loop->next < loop->count; });
    if (found == open.end()) return false;
    Loop& loop = **found;
    ++loop.helpers;
    lock.unlock();
    loop.team.drain(loop);
    --loop.helpers;  // the loop and its team may be gone from here on
    announce();
    return true;
  }

  void serve() {
    for (auto seen = version.load(); !closed; seen = version.load()) {
      if (!help()) await_change(seen);
    }
  }
};

Team::Team(const TeamSettings& settings) : settings_(settings), board_(std::make_shared<Board>()) {
  pool::prepare_to_throw();
}

Team::~Team() {
  if (workers_ == 0) return;
  board_->closed = true;
  board_->announce();
  pool::give_back(workers_);
}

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

void Team::run(Index count, const std::function<void(Index)>& task) {
  if (count <= 1 || threads() == 1) {
    for (Index at = 0; at < count; ++at) {
      check();
      task(at);
    }
    return;
  }
  Loop loop{*this, task, count};
  {
    const std::scoped_lock lock(board_->mutex);
    const Index wanted = std::min<Index>(threads() - 1, board_->running + count - 1);
    for (; workers_ < wanted; ++workers_) pool::borrow([board = board_] { board->serve(); });
    board_->open.push_back(&loop);
    loop.outermost = board_->running++ == 0;
  }
  board_->announce();
  drain(loop);
  {
    const std::scoped_lock lock(board_->mutex);
    std::erase(board_->open, &loop);
  }
  wait_for_helpers(loop);
  {
    const std::scoped_lock lock(board_->mutex);
    --board_->running;
  }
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
void Team::wait_for_helpers(const Loop& loop) noexcept {
  for (auto seen = board_->version.load(); loop.helpers > 0; seen = board_->version.load()) {
    poll();
    if (!(loop.outermost && board_->help())) board_->await_change(seen);
  }
}

}  // namespace widemargin
