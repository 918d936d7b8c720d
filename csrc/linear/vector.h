// Arithmetic on vectors as long as the model.
#pragma once

#include <array>
#include <limits>
#include <span>
#include <vector>

#include "base/index.h"

namespace widemargin::linear {

using Vector = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRoundoff = std::numeric_limits<double>::epsilon();

inline double squared(double x) { return x * x; }

// Several running sums, so that the compiler may keep them in vector registers.
inline double dot(std::span<const double> a, std::span<const double> b) {
  constexpr Index kSums = 8;
  std::array<double, kSums> sums{};
  const Index whole = std::ssize(a) / kSums * kSums;
  for (Index j = 0; j < whole; j += kSums) {
    for (Index k = 0; k < kSums; ++k) sums[k] += a[j + k] * b[j + k];
  }
  double sum = 0;
  for (Index j = whole; j < std::ssize(a); ++j) sum += a[j] * b[j];
  for (const double part : sums) sum += part;
  return sum;
}

inline void add_scaled(std::span<double> sum, double factor, std::span<const double> term) {
  for (Index j = 0; j < std::ssize(sum); ++j) sum[j] += factor * term[j];
}

inline void scale(std::span<double> values, double factor) {
  for (double& value : values) value *= factor;
}

}  // namespace widemargin::linear
