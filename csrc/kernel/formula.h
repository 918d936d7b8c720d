// What each built-in kernel is: how the tiles compute it, at what cost and with what rounding.
// A new kernel is a case in formula_of. If it needs a new metric or link, the compiler names each
// switch that lacks it.
#pragma once

#include <cstdint>
#include <span>

#include "kernel/kernel.h"
#include "simd/tiles.h"

namespace widemargin {

// |K(x, z)| is at most about norm(x) * norm(z). Computed in a precision of unit roundoff u, it errs
// by at most about u * error_scale(x) * norm(z). qp/rounding.h builds on this.
struct Rounding {
  double norm;  // sqrt K(x, x), or a bound on it
  double error_scale32;
  double error_scale64;
};

// The relative error of a sum of so many products, in units of roundoff.
double error_of_sum(double terms);

// When the same vector may be taken from every row without changing the solution.
enum class Centring : std::uint8_t { never, if_weights_sum_to_zero, always };

// The bias of a row is constant + slope * its size.
struct Bias {
  double constant;
  double slope;

  // A size may have overflowed, which a slope of zero must ignore.
  [[nodiscard]] double of(double size) const {
    return slope == 0 ? constant : constant + slope * size;
  }
};

// K(x, z) = link(scale * metric(x, z) + bias(x) + bias(z)). The size of a row is its |x|^2, or its
// |x|_1 under a metric that sums first powers.
struct KernelFormula {
  Kernel kernel;
  simd::Metric metric;
  simd::Link link;
  double scale;
  Centring centring;

  [[nodiscard]] bool sizes_are_l1() const;
  [[nodiscard]] Bias bias() const;
  [[nodiscard]] double bias(double size) const { return bias().of(size); }
  // Whether K(x, z) = 2^(-rate * distance), for a distance that is a sum over the features of
  // |x_k - z_k| or its square. Boxes bound such a distance.
  [[nodiscard]] bool decays_with_distance() const;
  // In cycles, for one feature of one value.
  [[nodiscard]] double feature_cost() const;
  // `sum_error` is that of a sum over one row's features.
  [[nodiscard]] Rounding rounding(double size, double sum_error) const;

  // With |x - z|^2 as |x|^2 + |z|^2 - 2 x.z, which is twice as fast and less accurate. Other
  // metrics stay as they are.
  [[nodiscard]] KernelFormula expanded() const;

  // Turns rows of the metric into rows of K. The biases are padded to whole tiles.
  void apply_link(std::span<double* const> rows, const double* row_biases,
                  std::span<const double> column_biases, const simd::Tiles<double>& tiles) const;
};

// Throws std::invalid_argument for a kernel that the core does not compute.
KernelFormula formula_of(const Kernel& kernel);

}  // namespace widemargin
