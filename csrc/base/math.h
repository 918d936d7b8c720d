// Constants and small sums that all the solvers use.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "base/index.h"

namespace widemargin {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The unit roundoff: the largest relative error of one rounding to T.
template <class T>
constexpr double kRoundoff = std::numeric_limits<T>::epsilon() / 2;

constexpr double squared(double x) { return x * x; }

// Without a branch, for conditions that follow the labels and so cannot be predicted.
inline double choose(bool condition, double if_true, double if_false) {
  const std::uint64_t mask = 0 - static_cast<std::uint64_t>(condition);
  return std::bit_cast<double>((std::bit_cast<std::uint64_t>(if_true) & mask) |
                               (std::bit_cast<std::uint64_t>(if_false) & ~mask));
}

// Keeps several running sums, so that the compiler may hold them in vector registers.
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

// A running sum of finite terms that keeps the error of each addition (Knuth's two-sum), so it is
// about as accurate as one in twice the precision, on every platform.
class CompensatedSum {
 public:
  CompensatedSum() = default;
  explicit CompensatedSum(double start) : sum_(start) {}

  CompensatedSum& operator+=(double term) {
    const double sum = sum_ + term;
    const double added = sum - sum_;
    error_ += (sum_ - (sum - added)) + (term - added);
    sum_ = sum;
    return *this;
  }
  CompensatedSum& operator+=(const CompensatedSum& other) {
    error_ += other.error_;
    return *this += other.sum_;
  }
  CompensatedSum& operator-=(double term) { return *this += -term; }
  CompensatedSum& operator-=(const CompensatedSum& other) {
    error_ -= other.error_;
    return *this -= other.sum_;
  }

  [[nodiscard]] double value() const { return sum_ + error_; }

 private:
  double sum_ = 0;
  double error_ = 0;
};

}  // namespace widemargin
