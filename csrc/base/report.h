// How a solver ended, with the evidence.
#pragma once

#include <cstdint>

#include "base/index.h"

namespace widemargin {

enum class Status : std::uint8_t {
  optimal,
  max_iter,
  max_time,
  stalled,    // progress stopped, or slowed past any use, short of the tolerance
  imprecise,  // float64 rounding at this scale may exceed the tolerance
  no_margin,  // nu classification: the best w is zero, or too near it to find
  unbounded,  // C is infinite and no model fits every row
  skipped,    // not attempted, as another problem of the fit is unbounded
};

// The margin, relative to the data's extent, below which every solver says that there is none.
constexpr double kLeastMargin = 1e-6;

struct Report {
  Status status = Status::skipped;
  Index steps = 0;
  double kkt_violation = 0;
  double primal_objective = 0;
  double dual_objective = 0;
  double duality_gap = 0;
  double squared_norm = 0;  // |w|^2 in feature space; may be negative under an indefinite kernel
  double norm_bound = 0;    // if unbounded: any w that fits every row is at least this long
  double kernel_scale = 0;  // the size of the largest kernel value
  bool capped = false;      // the optimum is that over the span of a few rows; see train/capped.h
};

}  // namespace widemargin
