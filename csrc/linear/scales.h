// The scales that a problem with a free intercept is posed on.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "linear/samples.h"

namespace widemargin::linear {

// The value in a free intercept's column. Only coordinate descent feels it: a larger one makes the
// rows more parallel, and a smaller one the intercept slow.
inline double free_constant(const Samples& samples, std::span<const Index> rows) {
  constexpr double kOfATypicalRow = 0.3;
  constexpr double kLeastSum = 1e-200;
  double sum = 0;
  for (const Index row : rows) sum += samples.squared_length(row);
  return sum > kLeastSum ? kOfATypicalRow * std::sqrt(sum / static_cast<double>(rows.size())) : 1;
}

// Centred targets keep their digits. If the tube can hold them all, this centre does that.
inline double middle_target(Vector targets, double epsilon) {
  const auto [least, greatest] = std::ranges::minmax(targets);
  if (greatest - least <= 2 * epsilon) return least + (greatest - least) / 2;
  const auto middle = targets.begin() + std::ssize(targets) / 2;
  std::ranges::nth_element(targets, middle);
  return *middle;
}

}  // namespace widemargin::linear
