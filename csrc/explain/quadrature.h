// Gauss-Legendre rules for the integral over [0, 1] of a product of factors b + t (a - b), with
// every a and b in [0, 1].
//
// Q nodes are exact for up to 2Q - 1 factors. Fewer usually do. Let D be the sum of |a - b| over n
// factors. By Maclaurin's inequality, the product's derivative of order 2Q is at most
// (2Q)! C(n, 2Q) (D / n)^2Q, so the rule errs by at most (pi / 2) C(n, 2Q) (D / 4n)^2Q.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "base/index.h"
#include "simd/shapley.h"

namespace widemargin::explain {

// Rules of growing size, each worked out on first use. Threads may share it.
class Quadrature {
 public:
  explicit Quadrature(Index most_factors);

  // The smallest rule that is exact, or whose error is below the rounding of float64.
  simd::QuadratureRule rule_for(Index factors, double spread);

 private:
  struct Rule {
    Index size = 0;
    double largest_spread = 0;
    std::once_flag computed;
    std::vector<double> nodes;
    std::vector<double> weights;

    void compute();
  };

  std::deque<Rule> rules_;
};

}  // namespace widemargin::explain
