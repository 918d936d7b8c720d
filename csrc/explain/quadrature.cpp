#include "explain/quadrature.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/math.h"

namespace widemargin::explain {
namespace {

// Each rule is about a quarter larger than the last: few rules, and few nodes to spare.
constexpr Index kGrowthDivisor = 4;
// From the first guess, each of Newton's steps doubles the digits.
constexpr int kNewtonSteps = 5;

struct Legendre {
  double value;
  double slope;
};

// By the three-term recurrence, for x inside (-1, 1).
Legendre legendre(Index degree, double x) {
  double previous = 1;
  double value = x;
  for (Index k = 2; k <= degree; ++k) {
    const auto n = static_cast<double>(k);
    const double next = ((2 * n - 1) * x * value - (n - 1) * previous) / n;
    previous = value;
    value = next;
  }
  return {value, static_cast<double>(degree) * (previous - x * value) / ((1 - x) * (1 + x))};
}

}  // namespace

Quadrature::Quadrature(Index most_factors) {
  const auto n = static_cast<double>(most_factors);
  double log_choices = 0;  // of C(n, order)
  Index order = 0;
  Index size = 0;
  while (2 * size <= most_factors) {
    size = round_up(size + std::max<Index>(size / kGrowthDivisor, 1), simd::kShapleyStep);
    for (; order < std::min(2 * size, most_factors); ++order) {
      log_choices += std::log((n - static_cast<double>(order)) / static_cast<double>(order + 1));
    }
    const double log_power = std::log(kRoundoff<double> * 2 / std::numbers::pi) - log_choices;
    Rule& rule = rules_.emplace_back();
    rule.size = size;
    rule.largest_spread = 4 * n * std::exp(log_power / static_cast<double>(2 * size));
  }
}

simd::QuadratureRule Quadrature::rule_for(Index factors, double spread) {
  Rule& rule = *std::ranges::find_if(rules_, [&](const Rule& each) {
    return factors < 2 * each.size || spread <= each.largest_spread;
  });
  std::call_once(rule.computed, [&] { rule.compute(); });
  return {rule.nodes.data(), rule.weights.data(), rule.size};
}

// The nodes are the roots of a Legendre polynomial, which lie in pairs around the middle.
void Quadrature::Rule::compute() {
  nodes.resize(size);
  weights.resize(size);
  for (Index k = 0; k < size / 2; ++k) {
    const double share = (static_cast<double>(k) + 0.75) / (static_cast<double>(size) + 0.5);
    double x = std::cos(std::numbers::pi * share);
    for (int step = 0; step < kNewtonSteps; ++step) {
      const Legendre at = legendre(size, x);
      x -= at.value / at.slope;
    }
    nodes[k] = (1 - x) / 2;
    nodes[size - 1 - k] = (1 + x) / 2;
    weights[k] = 1 / ((1 - x) * (1 + x) * squared(legendre(size, x).slope));
    weights[size - 1 - k] = weights[k];
  }
}

}  // namespace widemargin::explain
