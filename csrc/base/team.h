// What one call into the core runs on: its threads, instruction set, clock and line to the caller.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <thread>
#include <utility>

#include "base/index.h"
#include "base/isa.h"

namespace widemargin {

struct Progress {
  Index problems_done = 0;
  double partly_done = 0;  // an estimate: the sum of the fractions done of the problems under way
  double violation = 0;    // the latest value of whatever the tolerance bounds
};

struct TeamSettings {
  int threads = 1;
  Isa isa = Isa::baseline;
  double max_seconds = std::numeric_limits<double>::infinity();
  // Called a few dozen times a second, on the calling thread alone. False cancels the call.
  bool (*poll)(void* host, const Progress& progress) = nullptr;
  void* host = nullptr;
};

// Thrown when a callback asks to stop. The host knows why.
struct Cancelled : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "cancelled"; }
};

// How long the outermost loops of all teams so far have been open to other threads. The rest of a
// call is its serial part. It serves benchmarks, and no result depends on it.
double shared_seconds();

class Team {
 public:
  explicit Team(const TeamSettings& settings);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Runs task(0) ... task(count - 1), started in that order. The caller works too, so loops nest.
  // The first exception stops the whole team and is rethrown here. Tasks must not depend on which
  // thread runs them, and must call check() if they can last more than some milliseconds.
  template <class Task>
  void for_each(Index count, const Task& task) {
    run(count, std::cref(task));
  }

  // Cuts `range` into pieces of `grain` and runs task(piece) on each.
  template <class Task>
  void for_each_piece(Range range, Index grain, const Task& task) {
    for_each(ceil_div(range.size(), grain), [&](Index piece) {
      const Index begin = range.begin + piece * grain;
      task(Range{begin, begin + grain < range.end ? begin + grain : range.end});
    });
  }

  // Throws if the call was cancelled or another task failed. Costs one reading of the clock.
  void check();

  // For a serial pass over rows.
  void check_now_and_then(Index row) {
    if (row % 1024 == 1023) check();
  }

  [[nodiscard]] int threads() const { return settings_.threads; }
  // Those that earlier loops have called in, with the caller.
  [[nodiscard]] int threads_at_hand() const;
  [[nodiscard]] Isa isa() const { return settings_.isa; }
  [[nodiscard]] double max_seconds() const { return settings_.max_seconds; }
  [[nodiscard]] double elapsed_seconds() const;
  [[nodiscard]] bool out_of_time() const {
    return settings_.max_seconds < std::numeric_limits<double>::infinity() &&
           elapsed_seconds() >= settings_.max_seconds;
  }

  // Runs work that max_seconds must not cut short. No loop may be under way.
  template <class Work>
  auto untimed(const Work& work) {
    const double limit =
        std::exchange(settings_.max_seconds, std::numeric_limits<double>::infinity());
    auto result = work();  // an exception ends the whole call
    settings_.max_seconds = limit;
    return result;
  }

  void note_violation(double violation) {
    notes_.violation.store(violation, std::memory_order_relaxed);
  }
  void note_thousandths_done(Index change) {
    notes_.thousandths_done.fetch_add(change, std::memory_order_relaxed);
  }
  void note_problem_done() { notes_.problems_done.fetch_add(1, std::memory_order_relaxed); }

 private:
  struct Loop;
  struct Post;
  struct Board;

  void hire_for(Index tasks);
  void run(Index count, const std::function<void(Index)>& task);
  void drain(Loop& loop) noexcept;
  void wait_for_helpers(const Post& post, bool outermost) noexcept;
  void poll() noexcept;
  void fail(std::exception_ptr error) noexcept;

  // Every thread writes these, so they keep off the cache line of what every thread reads.
  struct alignas(64) Notes {
    std::atomic<double> violation{std::numeric_limits<double>::quiet_NaN()};
    std::atomic<Index> problems_done{0};
    std::atomic<Index> thousandths_done{0};
  };

  Notes notes_;
  TeamSettings settings_;
  std::shared_ptr<Board> board_;  // shared with the workers, which may outlast the team
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double last_poll_ = 0;
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
};

}  // namespace widemargin
