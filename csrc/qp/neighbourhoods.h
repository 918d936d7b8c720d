// Neighbourhoods of the worst violators, as the blocks of one round.
//
// Each grows around its seeds: one violator from each end of each group. Under a narrow kernel,
// neighbourhoods with far-apart seeds barely interact, so a round can solve several side by side.
#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "kernel/source.h"
#include "qp/state.h"

namespace widemargin::qp {

// Adds the values of an expansion at the active positions to `sums`, which are padded.
using Evaluate = std::function<void(const Expansion&, double* sums)>;

class Neighbourhoods {
 public:
  Neighbourhoods(const State& state, const Source& source, Team& team, Evaluate evaluate)
      : state_(state), source_(source), team_(team), evaluate_(std::move(evaluate)) {}

  // The seeds of up to `most` neighbourhoods, from each end's violators, which are worst first.
  // The first neighbourhood has the worst of all.
  [[nodiscard]] PositionLists choose_seeds(const PositionLists& ends, Index most) const;

  // For each neighbourhood, up to `size` of the candidates: those nearest to its seeds.
  PositionLists grow(const PositionLists& seeds, std::span<const Index> candidates, Index size,
                     Index active);

 private:
  template <class Weight>
  void sum_over_seeds(const PositionLists& seeds, const Weight& weight, Index active,
                      Buffer<double>& sums);

  const State& state_;
  const Source& source_;
  Team& team_;
  Evaluate evaluate_;
  // By position: the sum of K over all the seeds, and the same with each weighted by the number of
  // its neighbourhood.
  Buffer<double> closeness_;
  Buffer<double> numbered_;
};

}  // namespace widemargin::qp
