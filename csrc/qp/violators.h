// Finds the variables that violate the optimality conditions most, at both ends of each group.
#pragma once

#include <optional>
#include <vector>

#include "base/random.h"
#include "qp/shortlist.h"
#include "qp/state.h"

namespace widemargin::qp {

// The positions to choose from: those listed, or else all below `size`.
struct Candidates {
  Index size;
  const Index* list = nullptr;

  Index operator[](Index k) const { return list != nullptr ? list[k] : k; }
};

class Violators {
 public:
  // `cached` says whether rows of K are.
  Violators(const State& state, bool cached, Team& team)
      : state_(state), cached_(cached), team_(team) {}

  // Up to `count` positions, equally from all ends, with the worst of each. Some may repeat.
  std::vector<Index> pick(Index active, Candidates candidates, const GroupExtremes& extremes,
                          Index count);

  // For each end that has any, its `each` worst violators, worst first.
  [[nodiscard]] PositionLists worst(Candidates candidates, const GroupExtremes& extremes,
                                    Index each) const;

 private:
  // One end of one group, where `sign` times the slope is least.
  struct Side {
    int group;
    double sign;
  };

  [[nodiscard]] std::vector<Ranked> rank(Side side, Candidates candidates, const Extremes& extremes,
                                         Index count, std::optional<Index> jitter_shift) const;

  const State& state_;
  bool cached_;
  Team& team_;
  Random random_;
};

}  // namespace widemargin::qp
