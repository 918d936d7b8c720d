// What the solvers ask of the losses in problem.h.
//
// Taking smoothing * (a - centre)^2 / 2 from the expression that a loss maximises makes that loss
// differentiable. Its maximiser, the share, is then a piecewise linear function of the point
// z = r + smoothing * centre, and is minus the loss's slope in the score.
#pragma once

#include <memory>
#include <span>

#include "linear/problem.h"
#include "simd/ramps.h"

namespace widemargin::linear {

using simd::Bend;
using simd::LossSums;
using simd::Moving;

// How far one row's shares are from the best for its residuals.
struct RowFit {
  double gap;        // its part of the duality gap, for each unit of cost
  double violation;  // the best slope of a feasible move; negative if the shares are held in place
};

class Loss {
 public:
  explicit Loss(const Problem& problem) : problem_(problem) {}
  virtual ~Loss() = default;

  // Passes over all rows, as in simd::RampPasses.
  [[nodiscard]] Bend bend(const Moving& moving, const Vector& rate, double step) const;
  [[nodiscard]] LossSums advance(const Moving& moving, const Vector& rate, double step) const;
  [[nodiscard]] LossSums measure(const Moving& moving) const;

  // For row i, with one value for each output: replaces its points by their shares.
  virtual void project(Index i, double smoothing, std::span<double> points) const = 0;
  // Replaces any values by the nearest feasible shares.
  virtual void confine(Index i, std::span<double> shares) const = 0;
  [[nodiscard]] virtual RowFit judge(Index i, std::span<const double> residuals,
                                     std::span<const double> shares) const = 0;

  // Shrinks feasible shares until each output's multipliers sum to zero, as a free intercept needs.
  virtual void balance(Vector& shares) const = 0;

 protected:
  [[nodiscard]] virtual Bend bend_rows(const Moving&, const double* rate, double step,
                                       Range rows) const = 0;
  virtual void advance_rows(const Moving&, const double* rate, double step, Range rows) const = 0;
  [[nodiscard]] virtual LossSums measure_rows(const Moving&, Range rows) const = 0;

  const Problem& problem_;
};

std::unique_ptr<Loss> make_ramp_loss(const Problem& problem);     // one output
std::unique_ptr<Loss> make_simplex_loss(const Problem& problem);  // Crammer-Singer

}  // namespace widemargin::linear
