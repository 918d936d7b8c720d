// A Newton step on the free variables, for blocks on which SMO crawls.
//
// It minimises the objective over the free variables with each group's sum fixed. At a bound it
// fixes that variable, updates the Cholesky factor and goes on. The Hessian gets a ridge at the
// level of its rounding, so a flat direction is followed to the nearest bound; the model then lies
// above the objective, and every step is a descent.
#pragma once

#include <span>
#include <vector>

#include "base/team.h"
#include "dense/cholesky.h"

namespace widemargin::qp {

struct FreeVariable {
  double value;
  double low;
  double high;
  double slope;
  int group;
};

class NewtonStep {
 public:
  NewtonStep(double roundoff, Team& team) : ridge_(roundoff), team_(team) {}

  // The cost of a step on `count` variables.
  static double cycles(Index count);

  // The Hessian is rows[a][columns[b]]. Spends about `budget` cycles at bounds. False if nothing
  // moved, as when the Hessian is indefinite.
  template <class T>
  bool step(std::span<FreeVariable> variables, std::span<const T* const> rows,
            std::span<const Index> columns, double budget);

 private:
  void descend(std::span<FreeVariable> variables, double budget);
  std::vector<double> projected_slope(std::span<const FreeVariable> variables);
  std::vector<double> direction(std::span<const FreeVariable> variables,
                                const std::vector<double>& slope);

  double ridge_;  // relative to the diagonal
  Team& team_;
  Index count_ = 0;

  // U, with U'U = H, and to its right U'^-1 times the slopes and each group's indicator.
  dense::Cholesky factor_;
  std::vector<char> live_;
};

}  // namespace widemargin::qp
