// Passes over a range, spread across a team. No result depends on the number of threads.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/index.h"
#include "base/team.h"

namespace widemargin {

// About 60 us: long beside the cost of taking a task, short enough to share out evenly.
constexpr double kTaskCycles = 2e5;

// The pieces of a sweep are multiples of this, so each holds whole pairs of vector panels.
constexpr Index kSweepUnit = 64;

// The number of positions that make one task.
inline Index sweep_grain(double cycles_per_position) {
  const auto grain = static_cast<Index>(kTaskCycles / std::max(cycles_per_position, 1.0));
  return round_up(grain + 1, kSweepUnit);
}

// Calls task(piece) for pieces that cover `range`. A sweep of few tasks is cut finer for the
// threads that are already at hand, so no result may depend on the pieces.
template <class Task>
void sweep(Range range, double cycles_per_position, Team& team, const Task& task) {
  constexpr Index kTasksAThread = 4;
  constexpr double kMostParts = 8;  // of a task
  Index grain = sweep_grain(cycles_per_position);
  if (const int threads = team.threads_at_hand(); range.size() > grain || threads > 1) {
    const Index even = round_up(range.size() / (kTasksAThread * threads), kSweepUnit);
    grain = std::clamp(even, sweep_grain(kMostParts * cycles_per_position), grain);
  }
  team.for_each_piece(range, grain, task);
}

// Computes part(piece) for each piece of `grain` positions, and folds the results from left to
// right with merge(total, next), which updates `total`. An empty range is one empty piece.
template <class Part, class Merge>
auto reduce(Range range, Index grain, Team& team, const Part& part, const Merge& merge) {
  if (range.size() <= grain) return part(range);
  std::vector<decltype(part(range))> parts(ceil_div(range.size(), grain));
  team.for_each_piece(
      range, grain, [&](Range piece) { parts[(piece.begin - range.begin) / grain] = part(piece); });
  auto total = std::move(parts.front());
  for (Index k = 1; k < std::ssize(parts); ++k) merge(total, parts[k]);
  return total;
}

// The vectors that part(piece) gives, joined in order.
template <class Part>
auto concatenate(Range range, Index grain, Team& team, const Part& part) {
  if (range.size() <= grain) return part(range);
  std::vector<decltype(part(range))> parts(ceil_div(range.size(), grain));
  team.for_each_piece(
      range, grain, [&](Range piece) { parts[(piece.begin - range.begin) / grain] = part(piece); });
  std::size_t size = 0;
  for (const auto& next : parts) size += next.size();
  decltype(part(range)) all;
  all.reserve(size);
  for (auto& next : parts) {
    team.check();
    all.insert(all.end(), next.begin(), next.end());
    next = decltype(all)();
  }
  return all;
}

}  // namespace widemargin
