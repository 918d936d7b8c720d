// The square block of K over a working set.
//
// Members stand in slots, group by group, and each group's range is padded for vector code.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/team.h"
#include "kernel/source.h"
#include "qp/active_set.h"
#include "qp/state.h"

namespace widemargin::qp {

template <class T>
class Block {
 public:
  static constexpr Index kEmpty = -1;

  // Takes what it can from the rows that the active set already knows.
  void fill(const State& state, std::span<const Index> positions, const Source& source,
            const ActiveSet<T>& active, Team& team);

  [[nodiscard]] Index slots() const { return std::ssize(position_of_); }
  [[nodiscard]] Range slots_of(int group) const { return ranges_[group]; }
  [[nodiscard]] Index position_of(Index slot) const { return position_of_[slot]; }  // or kEmpty
  [[nodiscard]] const T* row(Index slot) const { return values_.data() + slot * stride_; }

  // Half the greatest distance in feature space from the first member to another.
  [[nodiscard]] double radius() const;

 private:
  void lay_out(const State& state, std::span<const Index> positions);
  T* writable_row(Index slot) { return values_.data() + slot * stride_; }

  std::vector<Index> position_of_;
  std::vector<Index> sample_of_;  // an empty slot repeats its neighbour's
  std::array<Range, kMostGroups> ranges_{};
  Index stride_ = 0;
  Buffer<T> values_;
};

}  // namespace widemargin::qp
