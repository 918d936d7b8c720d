// The proof of optimality: a primal and a dual objective, computed afresh from the data.
#pragma once

#include "linear/loss.h"
#include "linear/problem.h"

namespace widemargin::linear {

// The optimum lies between the two objectives.
struct Bounds {
  double primal_objective = kInfinity;
  double dual_objective = 0;
  double rounding = 0;  // no smaller gap can be told from zero
  double mismatch = 0;  // the part of the gap that is due to the model not being the dual weights
  double matched_dual = 0;  // dual_objective + mismatch, whose terms may be huge and cancel
  double stretch = 1;       // the factor on the model that gives the primal objective

  [[nodiscard]] double gap() const;
  // Relative to the dual objective, so that the model is within `tol` of the optimum too.
  [[nodiscard]] bool within(double tol) const { return gap() <= tol * dual_objective; }
};

// The dual objective is a true bound only if the multipliers sum to zero under a free intercept.
Bounds bound(const Problem& problem, const LossSums& sums, const Vector& model,
             const Vector& dual_weights);

struct Certificate {
  Bounds bounds;
  Vector residuals;
  Vector dual_weights;
  Vector duals;           // as repaired
  double norm_bound = 0;  // no shorter model gives every row a margin of 1
};

// The duals must be within their bounds; a free intercept's constraint is repaired, and so
// are the dual weights of columns on a very large scale, unless the gap is within `tol` anyway.
Certificate certify(const Problem& problem, const Loss& loss, const Vector& model,
                    const Vector& duals, double tol = 0);
// The same, given the model's residuals.
Certificate certify(const Problem& problem, const Loss& loss, const Vector& model, Vector residuals,
                    const Vector& duals, double tol);

// The best that a certificate under the L2 penalty could show, without its pass over the rows for
// the dual weights. This is no proof: it leaves out the mismatch. It only reads its arguments.
Bounds best_case(const Problem& problem, const Loss& loss, std::span<const double> model,
                 Vector& residuals, Vector& duals);

// Writes the outcome into the iterate. It is optimal if the proof holds, and else `otherwise`.
void conclude(const Problem& problem, const Certificate& proof, double tol, Status otherwise,
              Iterate& iterate);

}  // namespace widemargin::linear
