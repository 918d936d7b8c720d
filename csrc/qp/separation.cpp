#include "qp/separation.h"

#include <algorithm>
#include <cmath>

namespace widemargin::qp {
namespace {

// The margin, relative to the data's radius, below which there is said to be none.
constexpr double kLeastMargin = 1e-6;

}  // namespace

bool is_inseparable(const Run& run, double norm_bound) {
  return std::isinf(norm_bound) ||
         kLeastMargin * norm_bound * run.radius > run.state.target_scale();
}

bool has_no_margin(const Run& run) {
  const State& state = run.state;
  if (!state.is_relative()) return false;
  const double least =
      std::max(kLeastMargin * run.radius, kRoundoff<double> * state.support_magnitude());
  return std::sqrt(std::abs(state.curvature(state.size()))) <= least * state.weight();
}

double norm_bound(const Run& run, Index active) {
  const State& state = run.state;
  const double gain = state.gain(active);
  const double curvature =
      std::max(state.curvature(active), 0.0) + 8 * kRoundoff<double> * state.mass(active);
  return gain > 0 ? gain / std::sqrt(curvature) : 0;
}

}  // namespace widemargin::qp
