// What the solvers ask of the losses in problem.h.
//
// Taking smoothing * (a - centre)^2 / 2 from the expression that a loss maximises makes that loss
// differentiable. Its maximiser, the dual, is then a piecewise linear function of the point
// z = r + smoothing * centre, and is minus the loss's slope in the score.
#pragma once

#include <memory>
#include <span>

#include "linear/problem.h"
#include "simd/hinge.h"

namespace widemargin::linear {

using simd::Derivatives;
using simd::LossSums;
using simd::RowState;

// How far one row's duals are from the best for its residuals.
struct RowOptimality {
  double gap;        // its part of the duality gap, for each unit of cost
  double violation;  // the best slope of a feasible move; negative if the duals are held in place
  double level = 0;  // with several outputs: a zero dual stays so while its residual is above this
};

class Loss {
 public:
  explicit Loss(const Problem& problem) : problem_(problem) {}
  virtual ~Loss() = default;

  // Passes over all rows, as in simd::HingePasses.
  [[nodiscard]] Derivatives derivatives(const RowState& state, const Vector& rate,
                                        double step) const;
  [[nodiscard]] LossSums advance(const RowState& state, const Vector& rate, double step) const;
  [[nodiscard]] LossSums measure(const RowState& state) const;

  // The output that row i has a target for.
  [[nodiscard]] virtual Index own_output(Index i) const = 0;

  // These three take row i's values for its own output and then for any others, in any order. The
  // duals of the rest are held at zero. This one replaces the points by their duals.
  virtual void project(Index i, double smoothing, std::span<double> points) const = 0;
  // Replaces any values by feasible duals that are close to them.
  virtual void clip(Index i, std::span<double> duals) const = 0;
  [[nodiscard]] virtual RowOptimality assess(Index i, std::span<const double> residuals,
                                             std::span<const double> duals) const = 0;

  // Shrinks feasible duals until each output's multipliers sum to zero, as a free intercept needs.
  virtual void balance(Vector& duals) const = 0;

 protected:
  [[nodiscard]] virtual Derivatives derivative_rows(const RowState&, const double* rate,
                                                    double step, Range rows) const = 0;
  virtual void advance_rows(const RowState&, const double* rate, double step, Range rows) const = 0;
  [[nodiscard]] virtual LossSums measure_rows(const RowState&, Range rows) const = 0;

  const Problem& problem_;
};

std::unique_ptr<Loss> make_hinge_loss(const Problem& problem);    // one output
std::unique_ptr<Loss> make_simplex_loss(const Problem& problem);  // Crammer-Singer

}  // namespace widemargin::linear
