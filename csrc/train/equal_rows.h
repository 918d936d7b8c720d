// Equal rows with equal targets are one row with the sum of their weights. A problem is solved in
// that form, and each coefficient is then spread back over its rows.
#pragma once

#include <span>

#include "base/array.h"
#include "base/matrix.h"
#include "base/passes.h"
#include "train/machine.h"

namespace widemargin {

// By row: the first of `rows` that equals it; unset for the other rows. Empty if too few are
// repeated for merging to pay, which a sample mostly shows. Dense and sparse forms of one matrix
// give the same answer.
Array<Index> find_equal_rows(const Matrix& data, std::span<const Index> rows, Team& team);

class MergedExamples {
 public:
  // The examples are sorted by sample, and `first_equal` is from find_equal_rows.
  MergedExamples(Array<Example> examples, std::span<const Index> first_equal, Team& team);

  // One for each group, under its first sample.
  [[nodiscard]] Array<Example> merged(Team& team) const {
    return array_of(std::ssize(merged_), team, [&](Index group) { return merged_[group]; });
  }

  // The same function over the original examples. Each takes as much as its bound allows, in
  // turn, so that as few as possible are support vectors.
  [[nodiscard]] Expansion spread(const Expansion& expansion, const Machine& machine,
                                 Team& team) const;

 private:
  // By group.
  [[nodiscard]] Array<double> coefficients_in(const Expansion& expansion, Team& team) const;

  Array<Example> examples_;
  Array<Index> group_of_;  // by example
  Array<Example> merged_;
};

}  // namespace widemargin
