// Chooses the variables of one round: the worst violators from both ends of each group, topped up
// from the last round's set, free variables first.
#pragma once

#include <vector>

#include "kernel/source.h"
#include "qp/state.h"

namespace widemargin::qp {

class WorkingSet {
 public:
  // A positive `fixed_size` overrides the choice of size.
  WorkingSet(State& state, const SourceTraits& traits, Index fixed_size);

  void select(Index active, const GroupExtremes& extremes);

  // Finds the members again after the variables were rearranged, and drops the shelved ones.
  void relocate(Index active);

  // Newest members first.
  [[nodiscard]] const std::vector<Index>& positions() const { return positions_; }

 private:
  [[nodiscard]] Index wanted_size(Index active) const;
  void add(Index position);
  void add_violators(Index active, const GroupExtremes& extremes, Index count);

  State& state_;
  SourceTraits traits_;
  Index fixed_size_;
  std::vector<Index> positions_;
};

}  // namespace widemargin::qp
