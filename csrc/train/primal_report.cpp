// The report on a Hyperplane, from the weights and the intercept that it holds.
#include <algorithm>
#include <cmath>

#include "base/passes.h"
#include "train/primal.h"

namespace widemargin {
namespace {

// A multiplier this close to its bound, relatively, is at it: nu_svc's bounds come from a sum.
constexpr double kAtBound = 1e-9;
// Of the tolerance.
constexpr double kGuardFraction = 1e-3;

}  // namespace

double Primal::tolerance() const {
  return machine_.tol * (is(MachineKind::one_class) ? std::min(1.0, nu_ * total_weight_) : 1);
}

double Primal::guard(double score) const {
  return std::max(kGuardFraction * tolerance(), 64 * kRoundoff<double> * std::abs(score));
}

// The C of the c_svc or epsilon_svr that has the same solution.
double Primal::bound_for_each_weight(const Vector& multipliers) const {
  if (is(MachineKind::one_class)) return 1;
  if (!is(MachineKind::nu_svc)) return machine_.C;
  CompensatedSum sum;
  for (const double multiplier : multipliers) sum += std::abs(multiplier);
  return sum.value() / (nu_ * total_weight_);
}

void Primal::measure(Hyperplane& plane) const {
  const Vector values = scores(plane.weights);
  const double C = bound_for_each_weight(plane.multipliers);
  // The slopes of the dual in the multipliers that can rise, and in those that can fall.
  double least_raise = kInfinity;
  double greatest_lower = -kInfinity;
  for (Index i = 0; i < size(); ++i) {
    team_.check_now_and_then(i);
    const double b = plane.multipliers[i];
    const double bound = (1 - kAtBound) * C * examples_[i].weight;
    const double slope = values[i] - (target(i) - target_centre_);
    if (b < (side(i) < 0 ? 0 : bound)) {
      least_raise = std::min(least_raise, slope + (b < 0 ? -plane.epsilon : plane.epsilon));
    }
    if (b > (side(i) > 0 ? 0 : -bound)) {
      greatest_lower = std::max(greatest_lower, slope + (b > 0 ? plane.epsilon : -plane.epsilon));
    }
  }
  if (std::isinf(least_raise)) least_raise = greatest_lower;
  if (std::isinf(greatest_lower)) greatest_lower = least_raise;
  if (greatest_lower - least_raise <= tolerance()) {
    double multiplier = least_raise / 2 + greatest_lower / 2;
    if (is(MachineKind::one_class)) {
      multiplier = std::min(multiplier, least_raise) - guard(multiplier);
    }
    plane.intercept = target_centre_ - multiplier;
  }
  measure_primal(plane, values);
  measure_dual(plane);
  plane.report.kkt_violation = std::max(greatest_lower - least_raise, 0.0);
}

void Primal::measure_primal(Hyperplane& plane, const Vector& scores) const {
  const double C = bound_for_each_weight(plane.multipliers);
  const double intercept = plane.intercept - target_centre_;
  const double largest = largest_over(std::ssize(plane.multipliers), team_,
                                      [&](Index i) { return std::abs(plane.multipliers[i]); });
  auto loss = sum_over<CompensatedSum>(size(), team_, [&](Index i) {
    const double residual = target(i) - target_centre_ - scores[i] - intercept;
    const double error = regresses() ? std::abs(residual) - plane.epsilon : side(i) * residual;
    // An infinite bound counts as the largest multiplier: the least C with the same optimum.
    return (std::isinf(C) ? largest : C * examples_[i].weight) * std::max(error, 0.0);
  });
  if (is(MachineKind::nu_svr)) loss += C * nu_ * total_weight_ * plane.epsilon;
  if (is(MachineKind::one_class)) loss += nu_ * total_weight_ * intercept;
  Report& report = plane.report;
  report.squared_norm = dot(plane.weights, plane.weights);
  report.primal_objective = report.squared_norm / 2 + loss.value();
  report.duality_gap = std::abs(report.primal_objective - report.dual_objective);
}

void Primal::measure_dual(Hyperplane& plane) const {
  Report& report = plane.report;
  report.kernel_scale = 0;
  double rounding = 0;  // the squared error in the sum of multiplier * x
  CompensatedSum linear_term;
  const double epsilon = is(MachineKind::nu_svr) ? 0 : plane.epsilon;
  for (Index i = 0; i < size(); ++i) {
    team_.check_now_and_then(i);
    const double b = plane.multipliers[i];
    linear_term += (target(i) - target_centre_) * b - epsilon * std::abs(b);
    const double squared_length = samples_.squared_length(examples_[i].sample);
    report.kernel_scale = std::max(report.kernel_scale, squared_length);
    rounding += squared(kRoundoff<double> * b * std::sqrt(squared_length));
  }
  const Vector dual_weights = weights_of(plane.multipliers);
  report.dual_objective = linear_term.value() - (dot(dual_weights, dual_weights) + rounding) / 2;
  report.duality_gap = std::abs(report.primal_objective - report.dual_objective);
}

}  // namespace widemargin
