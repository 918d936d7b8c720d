// Chooses the variables of one round.
//
// While the free variables fit, it takes the worst violators from both ends of each group, topped
// up from the last round's set, free variables first. When they do not, it takes a neighbourhood of
// the very worst: the slow modes of K are among neighbours, and only a block that holds them
// together can settle those.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/random.h"
#include "kernel/source.h"
#include "qp/shortlist.h"
#include "qp/state.h"

namespace widemargin::qp {

class WorkingSet {
 public:
  // Adds the values of an expansion at the active positions to `sums`, which are padded.
  using Evaluate = std::function<void(const Expansion&, double* sums)>;

  // A positive `fixed_size` overrides the choice of size.
  WorkingSet(const State& state, const SourceTraits& traits, Index fixed_size, Team& team,
             Evaluate evaluate)
      : state_(state),
        traits_(traits),
        fixed_size_(fixed_size),
        team_(team),
        evaluate_(std::move(evaluate)),
        selected_(state.size()) {}

  // Whether every round takes all the variables, so that one block serves them all.
  [[nodiscard]] bool takes_everything() const {
    return fixed_size_ == 0 && state_.size() <= traits_.whole_size;
  }

  void select(Index active, const GroupExtremes& extremes);

  void note_moved(Index count) { moved_ = count; }

  // Newest members first.
  [[nodiscard]] const std::vector<Index>& positions() const { return positions_; }
  [[nodiscard]] bool is_neighbourhood() const { return neighbourhood_; }

 private:
  [[nodiscard]] Index wanted_size(Index active, Index free) const;
  void add(Index position);
  // One end of one group, where `sign` times the slope is least.
  struct Side {
    int group;
    double sign;
  };

  // The positions to choose from: those listed, or else all below `size`.
  struct Candidates {
    Index size;
    const Index* list = nullptr;

    Index operator[](Index k) const { return list != nullptr ? list[k] : k; }
  };

  [[nodiscard]] std::vector<Ranked> violators(Side side, Candidates candidates,
                                              const Extremes& extremes, Index count,
                                              std::optional<Index> jitter_shift) const;
  void add_violators(Index active, Candidates candidates, const GroupExtremes& extremes,
                     Index count);
  void add_neighbourhood(Index active, const GroupExtremes& extremes, Index size);

  const State& state_;
  SourceTraits traits_;
  Index fixed_size_;
  Team& team_;
  Evaluate evaluate_;
  Random random_;
  std::vector<Index> positions_;
  std::vector<Index> ids_;      // of the same variables, which a shrink may move
  std::vector<bool> selected_;  // by position
  Buffer<double> closeness_;    // by position
  Index places_filled_ = 0;     // in all rounds so far
  Index moved_ = 0;             // variables, in the last round
  bool neighbourhood_ = false;
};

}  // namespace widemargin::qp
