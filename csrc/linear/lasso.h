// The quadratic model of an L1-penalised problem, over some of the design's columns B:
//
//   minimise  (v - w)' B' diag(curvature) B (v - w) / 2 - correlation'(v - w) + sum of l1_weight *
//   |v|.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "dense/vector.h"
#include "linear/deadline.h"
#include "linear/stored_design.h"

namespace widemargin::linear {

struct Lasso {
  const StoredDesign& design;
  const Deadline& deadline;
  const Vector& curvature;       // by row
  std::vector<Index> columns{};  // ascending; the rest are by column
  Vector weights{};              // w on entry to a solver, and v on return
  Vector correlation{};          // minus the gradient of the quadratic part
  Vector l1_weight{};            // zero for a free intercept
  double goal = 0;               // for the largest violation
};

// The least slope of the objective in one weight, in size.
inline double l1_violation(double weight, double correlation, double l1_weight) {
  return weight == 0 ? std::max(std::abs(correlation) - l1_weight, 0.0)
                     : std::abs(correlation - std::copysign(l1_weight, weight));
}

// The minimum in one weight, whose entry of the Gram matrix is `diagonal`.
inline double best_weight(double weight, double correlation, double l1_weight, double diagonal) {
  if (!(diagonal > 0)) return l1_weight > 0 ? 0 : weight;
  const double wanted = weight + correlation / diagonal;
  return wanted - std::clamp(wanted, -l1_weight / diagonal, l1_weight / diagonal);
}

// Any number of cycles lowers the model, and the next model may differ anyway.
constexpr int kMostCycles = 10;

// Coordinate descent finds the signs, but crawls towards the values where columns are correlated,
// so it takes turns with a solve for the values. A pass returns the largest violation it met. True
// if the goal is reached.
template <class Solver>
bool take_turns(Lasso& lasso, int cycles, int passes_a_cycle) {
  Solver solver(lasso);
  for (int cycle = 0; cycle < cycles && !lasso.deadline.has_passed(); ++cycle) {
    for (int passes = 0; passes < passes_a_cycle; ++passes) {
      if (solver.pass() <= lasso.goal) return true;
    }
    solver.solve_with_fixed_signs();
  }
  return false;
}

// Finds the values by Cholesky steps, and forms the Gram matrix.
void solve_by_gram(Lasso& lasso);
// Finds them by conjugate gradients, on a copy of the columns' curved rows. True if that reaches
// the goal.
bool solve_by_columns(Lasso& lasso, int cycles);

}  // namespace widemargin::linear
