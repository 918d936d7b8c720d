// The quadratic model of an L1-penalised problem, over some of the design's columns B:
//
//   minimise  (v - w)' B' diag(curvature) B (v - w) / 2 - pull'(v - w) + sum of price * |v|.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "linear/design.h"
#include "linear/vector.h"

namespace widemargin::linear {

struct Lasso {
  const Design& design;
  const Vector& curvature;       // by row
  std::vector<Index> columns{};  // ascending; the rest are by column
  Vector weights{};              // w on entry to a solver, and v on return
  Vector pull{};
  Vector price{};   // zero for a free intercept
  double goal = 0;  // for the largest violation
};

// The least slope of the objective in one weight, in size.
inline double l1_violation(double weight, double pull, double price) {
  return weight == 0 ? std::max(std::abs(pull) - price, 0.0)
                     : std::abs(pull - std::copysign(price, weight));
}

// The minimum in one weight, whose entry of the Gram matrix is `diagonal`.
inline double best_weight(double weight, double pull, double price, double diagonal) {
  if (!(diagonal > 0)) return price > 0 ? 0 : weight;
  const double wanted = weight + pull / diagonal;
  return wanted - std::clamp(wanted, -price / diagonal, price / diagonal);
}

// Coordinate descent finds the signs, but crawls towards the values where columns are correlated.
// This takes turns with Cholesky steps, and forms the Gram matrix.
void solve_by_gram(Lasso& lasso);
// This takes turns with conjugate gradients, on a copy of the columns' curved rows.
void solve_by_columns(Lasso& lasso);

}  // namespace widemargin::linear
