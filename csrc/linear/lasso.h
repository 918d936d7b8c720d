// The quadratic model of an L1-penalised problem, over some of the design's columns B:
//
//   minimise  (v - w)' B' diag(curvature) B (v - w) / 2 - pull'(v - w) + sum of price * |v|.
#pragma once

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
double l1_violation(double weight, double pull, double price);

// Coordinate descent finds the signs, and Cholesky steps the values. It forms the Gram matrix.
void solve_by_gram(Lasso& lasso);
// Coordinate descent alone, on a copy of the columns' curved rows.
void solve_by_columns(Lasso& lasso);

}  // namespace widemargin::linear
