// The sums over rows from which Newton's method solves a linear problem. The notation is that of
// linear/problem.h. A loss with a corner is smoothed: its dual a is excess / smoothing, up to 1.
#pragma once

#include <span>

#include "base/matrix.h"
#include "dense/vector.h"
#include "linear/stored_design.h"
#include "partitioned/loss.h"

namespace widemargin::partitioned {

// They lie in one array, so that those of two partitions add entry by entry. A side is the rows
// with a > 0 (side 0) or with a < 0 (side 1).
class Sums {
 public:
  // Without `hessian`, only its diagonal is summed.
  Sums(Index width, bool hessian)
      : width_(width), hessian_(hessian), values_(kScalars + width * (3 + (hessian ? width : 1))) {}

  [[nodiscard]] bool has_hessian() const { return hessian_; }
  Vector& values() { return values_; }

  double& rows() { return values_[0]; }  // how many have a loss
  double& loss() { return values_[1]; }
  double& smoothed_loss() { return values_[2]; }
  double& bias() { return values_[3]; }  // the part of the duality gap that smoothing causes
  double& linear_term(Index side) { return values_[4 + side]; }  // cost (a target - epsilon |a|)
  double& squares(Index side) { return values_[6 + side]; }      // cost a^2
  double& drawn_in() { return values_[8]; }  // cost (|target| - reach), over the far targets

  // A'(cost a) over one side, and over the rows where the smoothed loss is curved.
  std::span<double> dual_weights(Index side) { return line(side); }
  std::span<double> curved_dual_weights() { return line(2); }
  // Of the smoothed loss.
  std::span<double> hessian_row(Index j) { return line(3 + j); }
  double& hessian_diagonal(Index j) { return line(hessian_ ? 3 + j : 3)[j]; }

 private:
  static constexpr Index kScalars = 9;

  std::span<double> line(Index at) {
    return std::span(values_).subspan(kScalars + at * width_, width_);
  }

  Index width_;
  bool hessian_;
  Vector values_;
};

// Where a problem wants its sums.
struct Probe {
  Loss loss;
  const double* point;  // a weight for each column of the design
  double smoothing;
  double reach;  // a larger target is drawn in to this size
  bool hessian;
};

// The design has a row for each of the batch.
Vector sum_rows(const linear::StoredDesign& design, const Batch& batch, const Probe& probe);

// The same, where the design is `data` and a constant column.
Vector sum_rows(const Matrix& data, double constant, const Batch& batch, const Probe& probe,
                Team& team);

}  // namespace widemargin::partitioned
