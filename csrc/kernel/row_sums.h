// Weighted sums of stored rows of K, spread across a team.
#pragma once

#include <span>

#include "base/index.h"
#include "base/parallel.h"
#include "base/team.h"
#include "simd/dispatch.h"
#include "simd/tiles.h"

namespace widemargin {

static_assert(kSweepUnit % (2 * simd::kPadding) == 0);

template <class T>
const simd::Tiles<T>& tiles_for(Isa isa) {
  return simd::dispatch<simd::Tiles<T>>(isa);
}

// sums[p] += sum over t of weights[t] * rows[t][p]
template <class T>
void add_rows(const T* const* rows, std::span<const double> weights, Range range, double* sums,
              Team& team) {
  const Index count = std::ssize(weights);
  // Rows stream from memory, so pieces are long enough for the prefetcher to get going.
  constexpr Index kLeastGrain = 1024;
  const Index grain = round_up(static_cast<Index>(2 * kTaskCycles) / (count + 1) + 1, kLeastGrain);
  const auto add = [&](Range piece) {
    tiles_for<T>(team.isa()).add_rows(rows, weights.data(), count, piece.begin, piece.end, sums);
  };
  // A team reads the clock for each task, which takes as long as a tiny problem's sum.
  constexpr Index kLeastTask = 1 << 14;
  count* range.size() < kLeastTask ? add(range) : team.for_each_piece(range, grain, add);
}

}  // namespace widemargin
