// Training on rows that lie in many partitions: a worker sees each row once a pass and remembers
// nothing of it. This is what one problem asks of such a row.
#pragma once

#include <cmath>

#include "base/index.h"

namespace widemargin::partitioned {

// Some rows, without their features.
struct Batch {
  Index rows = 0;
  const Index* numbers = nullptr;   // in the whole data, ascending
  const double* targets = nullptr;  // quantities, or class indices
  const double* weights = nullptr;
};

// A row's part in a problem. At weight zero it has none.
struct Term {
  double weight;
  double target;  // 1 or -1 if there are classes
};

// The hinge or epsilon-insensitive loss, or its square. Every field is a double, so that a table
// of problems is a plain array.
struct Loss {
  double C;
  double epsilon;
  double squared;          // 0 or 1
  double positive;         // a class; negative for a regression
  double negative;         // a class; negative for all the others
  double positive_factor;  // on each side's weights
  double negative_factor;

  [[nodiscard]] bool classifies() const { return positive >= 0; }

  [[nodiscard]] Term term(const Batch& batch, Index row) const {
    const double weight = batch.weights[row];
    const double target = batch.targets[row];
    if (!classifies()) return {weight, target};
    if (target == positive) return {weight * positive_factor, 1};
    return {negative < 0 || target == negative ? weight * negative_factor : 0, -1};
  }

  // How far a row is beyond its margin or tube; negative if it has no loss.
  [[nodiscard]] double excess(double target, double score) const {
    return classifies() ? 1 - target * score : std::abs(target - score) - epsilon;
  }

  // The loss at a positive excess, before C and the weight.
  [[nodiscard]] double of(double excess) const { return squared != 0 ? excess * excess : excess; }
};

}  // namespace widemargin::partitioned
