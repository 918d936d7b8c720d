// The equations of a Newton step: (P + A' J A / ramp_width) step = downhill.
//
// P is the identity, with zeros for free intercepts. J is diag(curvature); with several outputs,
// each row's block of it also takes away the mean over that row's curved outputs.
#pragma once

#include <functional>
#include <memory>

#include "linear/deadline.h"
#include "linear/problem.h"

namespace widemargin::linear {

// The smoothed loss around a model: its gradient is -dual_weights, and its Hessian A' J A /
// ramp_width.
struct Quadratic {
  const Vector& model;
  const Vector& dual_weights;
  const Vector& curvature;
  double ramp_width;         // the smoothing plus the damping
  const Deadline& deadline;  // for whatever minimises it by iterations
};

struct Direction {
  Vector values;
  bool is_accurate = true;  // false if the iterations ran out first
};

class NewtonSystem {
 public:
  virtual ~NewtonSystem() = default;

  // `accuracy` is the fraction of the right-hand side that may be left unsolved.
  virtual Direction solve(const Quadratic& quadratic, Vector downhill, double accuracy) = 0;
};

std::unique_ptr<NewtonSystem> make_cholesky_system(const Problem& problem);
std::unique_ptr<NewtonSystem> make_iterative_system(const Problem& problem);

// Writes a matrix times its first argument into its second.
using Operator = std::function<void(const Vector&, Vector&)>;

// Solves multiply(step) = left, where `precondition` is close to the inverse.
Direction conjugate_gradients(const Operator& multiply, const Operator& precondition, Vector left,
                              double accuracy, const Deadline& deadline);

// What stands in for P at a free intercept whose diagonal entry is otherwise `diagonal`. Without it
// the matrix is singular when no row is curved, or when all intercepts can shift together.
inline double intercept_ridge(const Problem& problem, double diagonal, double ramp_width) {
  constexpr double kRidge = 1e-10;
  return diagonal > 0 ? kRidge * diagonal : problem.stiffness() / ramp_width;
}

}  // namespace widemargin::linear
