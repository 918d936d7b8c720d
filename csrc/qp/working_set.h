// Chooses the variables of one round.
//
// While the free variables fit, it takes the worst violators from both ends of each group, topped
// up from the last round's set, free variables first. When they do not, it takes a neighbourhood of
// the very worst: the slow modes of K are among neighbours, and only a block that holds them
// together can settle those. Under a narrow kernel it takes several, which are solved side by side.
#pragma once

#include <utility>
#include <vector>

#include "kernel/source.h"
#include "qp/neighbourhoods.h"
#include "qp/state.h"
#include "qp/violators.h"

namespace widemargin::qp {

class WorkingSet {
 public:
  // A positive `fixed_size` overrides the choice of size.
  WorkingSet(const State& state, const Source& source, Index fixed_size, Team& team,
             Evaluate evaluate)
      : state_(state),
        traits_(source.traits()),
        fixed_size_(fixed_size),
        team_(team),
        neighbourhoods_(state, source, team, std::move(evaluate)) {}

  // Whether every round takes all the variables, so that one block serves them all.
  [[nodiscard]] bool takes_everything() const {
    return fixed_size_ == 0 && state_.size() <= traits_.whole_size;
  }

  void select(Index active, const GroupExtremes& extremes);

  // A focus: the positions, in order, of the free variables and of enough violators for many
  // rounds. Empty if confining the rounds to those would not pay.
  [[nodiscard]] Array<Index> choose_focus(Index active, const GroupExtremes& extremes);

  // Call when the variables have changed places.
  void forget() { blocks_.clear(); }

  // The blocks promised a fall in the objective, each by itself, and together gave `fall`.
  void note_round(Index moved, double promised, double fall);

  // The positions in each block. No two blocks share one.
  [[nodiscard]] const PositionLists& blocks() const { return blocks_; }
  [[nodiscard]] bool is_neighbourhood() const { return neighbourhood_; }

 private:
  // Neighbourhoods in one round. More seldom lie far enough apart.
  static constexpr Index kMostBlocks = 16;

  [[nodiscard]] Index wanted_size(Index active, Index free) const;
  void add(Index position, Index block = 0);
  [[nodiscard]] std::pair<std::vector<Index>, Index> last_members() const;
  void add_neighbourhoods(Index active, const GroupExtremes& extremes, Index size);

  const State& state_;
  SourceTraits traits_;
  Index fixed_size_;
  Team& team_;
  Violators violators_{state_, traits_.wants_cache, team_};
  Neighbourhoods neighbourhoods_;
  PositionLists blocks_;
  std::vector<bool> selected_;  // by position, while the blocks are made
  Index places_filled_ = 0;     // in all rounds so far
  Index moved_ = 0;             // variables, in the last round
  Index block_limit_ = traits_.skips_far_values ? kMostBlocks : 1;
  Index wanted_blocks_ = 1;
  bool neighbourhood_ = false;
};

}  // namespace widemargin::qp
