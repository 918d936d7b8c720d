// Passes over a range, spread across a team. No result depends on the number of threads.
#pragma once

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/index.h"
#include "base/team.h"

namespace widemargin {

// About 60 us: long beside the cost of taking a task, short enough to share out evenly.
constexpr double kTaskCycles = 2e5;
// Threads that are already at hand join a loop within a microsecond, so far less repays them.
constexpr double kLeastTaskCycles = kTaskCycles / 8;

// The pieces of a sweep are multiples of this, so each holds whole pairs of vector panels.
constexpr Index kSweepUnit = 64;

// The number of positions that make one task.
inline Index sweep_grain(double cycles_per_position, double task_cycles = kTaskCycles) {
  const auto grain = static_cast<Index>(task_cycles / std::max(cycles_per_position, 1.0));
  return round_up(grain + 1, kSweepUnit);
}

inline bool is_worth_sharing(double cycles, const Team& team) {
  return cycles > (team.threads_at_hand() > 1 ? kLeastTaskCycles : kTaskCycles);
}

// Calls task(piece) for pieces that cover `range`. A sweep of few tasks is cut finer for the
// threads that are already at hand, so no result may depend on the pieces.
template <class Task>
void sweep(Range range, double cycles_per_position, Team& team, const Task& task) {
  constexpr Index kTasksAThread = 4;
  Index grain = sweep_grain(cycles_per_position);
  if (const int threads = team.threads_at_hand(); range.size() > grain || threads > 1) {
    const Index even = round_up(range.size() / (kTasksAThread * threads), kSweepUnit);
    grain = std::clamp(even, sweep_grain(cycles_per_position, kLeastTaskCycles), grain);
  }
  team.for_each_piece(range, grain, task);
}

// part(piece) for each piece of `grain` positions.
template <class Part>
auto parts_of(Range range, Index grain, Team& team, const Part& part) {
  std::vector<decltype(part(range))> parts(ceil_div(range.size(), grain));
  team.for_each_piece(
      range, grain, [&](Range piece) { parts[(piece.begin - range.begin) / grain] = part(piece); });
  return parts;
}

// Two ways to merge. The second passes over a NaN.
inline constexpr auto kAdd = [](auto& sum, const auto& next) { sum += next; };
inline constexpr auto kKeepLarger = [](double& largest, double next) {
  largest = std::max(largest, next);
};

// Folds the parts from left to right with merge(total, next), which updates `total`. An empty range
// is one empty piece.
template <class Part, class Merge>
auto reduce(Range range, Index grain, Team& team, const Part& part, const Merge& merge) {
  if (range.size() <= grain) return part(range);
  auto parts = parts_of(range, grain, team, part);
  auto total = std::move(parts.front());
  for (Index k = 1; k < std::ssize(parts); ++k) merge(total, parts[k]);
  return total;
}

// The vectors that own(part) gives, one after the other.
template <class Parts, class Own = std::identity>
auto join(const Parts& parts, Team& team, const Own& own = {}) {
  constexpr Index kLeastSharedCopy = 8192;
  std::vector<Index> starts{0};
  for (const auto& part : parts)
    starts.push_back(starts.back() + std::ssize(std::invoke(own, part)));
  std::remove_cvref_t<std::invoke_result_t<Own, decltype(parts[0])>> all(starts.back());
  const Index count = std::ssize(parts);
  team.for_each_piece({0, count}, starts.back() < kLeastSharedCopy ? count : 1, [&](Range piece) {
    for (Index k = piece.begin; k < piece.end; ++k)
      std::ranges::copy(std::invoke(own, parts[k]), all.begin() + starts[k]);
  });
  return all;
}

// The parts, joined. Each is a vector, or whatever else has a join().
template <class Part>
auto concatenate(Range range, Index grain, Team& team, const Part& part) {
  return range.size() <= grain ? part(range) : join(parts_of(range, grain, team, part), team);
}

}  // namespace widemargin
