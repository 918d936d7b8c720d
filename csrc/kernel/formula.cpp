#include "kernel/formula.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace widemargin {

using simd::Link;
using simd::Metric;

double error_of_sum(double terms) { return 4 + std::sqrt(terms); }

KernelFormula formula_of(const Kernel& kernel) {
  const double decay = -kernel.gamma * std::numbers::log2e;
  switch (kernel.kind) {
    case KernelKind::linear:
      return {kernel, Metric::dot, Link::identity, 1, Centring::if_weights_sum_to_zero};
    case KernelKind::poly:
      return {kernel, Metric::dot, Link::power, kernel.gamma, Centring::never};
    case KernelKind::sigmoid:
      return {kernel, Metric::dot, Link::tanh, kernel.gamma, Centring::never};
    case KernelKind::rbf:
      return {kernel, Metric::squared_distance, Link::exp2, decay, Centring::always};
    case KernelKind::laplacian:
      return {kernel, Metric::manhattan, Link::exp2, decay, Centring::always};
    case KernelKind::chi2:
      return {kernel, Metric::chi2, Link::exp2, decay, Centring::never};
    case KernelKind::precomputed:
    case KernelKind::callback:
      break;
  }
  throw std::invalid_argument("The core has no formula for this kernel.");
}

KernelFormula KernelFormula::expanded() const {
  if (metric != Metric::squared_distance) return *this;
  return {kernel, Metric::dot, link, -2 * scale, centring};
}

// A tile of no features, seeded with the metric, applies the link alone.
void KernelFormula::apply_link(std::span<double* const> rows, const double* row_biases,
                               std::span<const double> column_biases,
                               const simd::Tiles<double>& tiles) const {
  if (link == Link::identity) return;
  const double no_features = 0;
  simd::Terms<double> terms{};
  terms.count = std::ssize(rows);
  terms.values = &no_features;
  terms.biases = row_biases;
  tiles.fill_rows({metric, link, scale, kernel.degree}, terms,
                  {0, &no_features, column_biases.data()}, 0, std::ssize(column_biases),
                  rows.data(), true);
}

bool KernelFormula::sizes_are_l1() const {
  switch (metric) {
    case Metric::dot:
    case Metric::squared_distance:
      return false;
    case Metric::manhattan:
    case Metric::chi2:
      return true;
  }
  simd::throw_unknown_formula();
}

Bias KernelFormula::bias() const {
  switch (link) {
    case Link::identity:
      return {0, 0};
    case Link::power:
    case Link::tanh:
      return {kernel.coef0 / 2, 0};
    case Link::exp2:
      return {0, metric == Metric::dot ? -scale / 2 : 0};
  }
  simd::throw_unknown_formula();
}

bool KernelFormula::decays_with_distance() const {
  switch (metric) {
    case Metric::dot:
    case Metric::squared_distance:
    case Metric::manhattan:
      return link == Link::exp2;
    case Metric::chi2:
      return false;
  }
  simd::throw_unknown_formula();
}

double KernelFormula::feature_cost() const {
  switch (metric) {
    case Metric::dot:
      return 1.0 / 16;
    case Metric::squared_distance:
    case Metric::manhattan:
      return 1.0 / 8;
    case Metric::chi2:
      return 1.0 / 2;
  }
  simd::throw_unknown_formula();
}

Rounding KernelFormula::rounding(double size, double sum_error) const {
  const double exponent = kernel.gamma * size;
  const auto in_both_precisions = [](double norm, double error_scale) {
    return Rounding{norm, error_scale, error_scale};
  };
  switch (link) {
    case Link::identity:
      return in_both_precisions(std::sqrt(size), sum_error * std::sqrt(size));
    case Link::tanh:
      return in_both_precisions(1, sum_error * (1 + exponent + std::abs(kernel.coef0)));
    case Link::power: {
      const double norm = std::pow(exponent + std::abs(kernel.coef0), kernel.degree / 2.0);
      return in_both_precisions(norm, sum_error * std::max(kernel.degree, 1) * norm);
    }
    case Link::exp2: {
      if (metric == Metric::dot) return in_both_precisions(1, sum_error * (1 + 2 * exponent));
      // A difference is as accurate as its inputs, which float32 rounds.
      const double input = metric == Metric::manhattan ? exponent : 2 * std::sqrt(exponent);
      return {1, sum_error + 2 * input, sum_error};
    }
  }
  simd::throw_unknown_formula();
}

}  // namespace widemargin
