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

// Coordinate descent finds the signs, but crawls towards the values where columns are correlated,
// so it takes turns with a solve for the values. A pass returns the largest violation it met.
template <class Solver>
void take_turns(Lasso& lasso, int passes_a_cycle) {
  // Any number of cycles lowers the model, and the next model may differ anyway.
  constexpr int kMostCycles = 10;
  Solver solver(lasso);
  for (int cycle = 0; cycle < kMostCycles && !lasso.design.team().out_of_time(); ++cycle) {
    for (int passes = 0; passes < passes_a_cycle; ++passes) {
      if (solver.pass() <= lasso.goal) return;
    }
    solver.solve_with_fixed_signs();
  }
}

// Finds the values by Cholesky steps, and forms the Gram matrix.
void solve_by_gram(Lasso& lasso);
// Finds them by conjugate gradients, on a copy of the columns' curved rows.
void solve_by_columns(Lasso& lasso);

}  // namespace widemargin::linear
