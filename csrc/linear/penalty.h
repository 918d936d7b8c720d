// What Newton's method asks of the penalty.
#pragma once

#include <functional>
#include <memory>

#include "linear/loss.h"
#include "linear/newton_system.h"
#include "linear/problem.h"

namespace widemargin::linear {

class Penalty {
 public:
  virtual ~Penalty() = default;

  // The least smoothing for a start from zero. With less, every step stops at a nearby corner of
  // the loss.
  [[nodiscard]] virtual double safe_smoothing() const = 0;

  // The way to the minimum of the quadratic plus the penalty. `accuracy` is the fraction of the
  // gradient that may be left.
  virtual Direction direction(const Quadratic& quadratic, double accuracy) = 0;

  // The penalty's derivatives along a direction, as a function of the step.
  [[nodiscard]] virtual std::function<Derivatives(double)> along(const Vector& model,
                                                                 const Vector& direction) const = 0;
  [[nodiscard]] virtual double longest_step() const = 0;
};

std::unique_ptr<Penalty> make_l2_penalty(const Problem& problem,
                                         std::unique_ptr<NewtonSystem> system);
// For one output. Without `gram`, no matrix is formed however few the weights in use.
std::unique_ptr<Penalty> make_l1_penalty(const Problem& problem, bool gram);

}  // namespace widemargin::linear
