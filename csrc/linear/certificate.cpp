#include "linear/certificate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linear/repair.h"

namespace widemargin::linear {
namespace {

// Keeps a stretched model's margins at 1 or more when they are rounded in another order.
constexpr double kClearance = 1 + 512 * kRoundoff<double>;
// Each repair mends the columns of one scale, or the rounding of the last.
constexpr int kMostRepairs = 4;

// The penalty's part in the two objectives.
struct PenaltyTerms {
  double primal;
  double dual;
  double mismatch;
  double matched_dual = dual - mismatch;
};

PenaltyTerms l2_terms(const Problem& problem, const Vector& model, const Vector& dual_weights) {
  Vector difference = dual_weights;
  add_scaled(difference, -1, model);
  const double primal = problem.inner(model, model) / 2;
  return {primal, problem.inner(dual_weights, dual_weights) / 2,
          problem.inner(difference, difference) / 2, problem.inner(model, dual_weights) - primal};
}

// The dual problem needs every dual weight within [-1, 1], so the duals are divided by the largest.
// Under the squared hinge, dual_term_size is the dual term's linear part; the rest is quadratic.
PenaltyTerms l1_terms(const Problem& problem, const LossSums& sums, const Vector& model,
                      const Vector& dual_weights) {
  double norm = 0;
  double largest = 1;
  for (Index j = 0; j < std::ssize(model) - (problem.free_intercept ? 1 : 0); ++j) {
    // Both branches are seldom taken, so no addition waits for the one before.
    if (model[j] != 0) [[unlikely]]
      norm += std::abs(model[j]);
    if (std::abs(dual_weights[j]) > largest) [[unlikely]]
      largest = std::abs(dual_weights[j]);
  }
  const double scaled_term =
      (sums.dual_term_size - (sums.dual_term_size - sums.dual_term) / largest) / largest;
  return {norm, sums.dual_term - scaled_term,
          norm - problem.inner(model, dual_weights) + sums.dual_term - scaled_term};
}

Bounds bounds_of(const Problem& problem, const LossSums& sums, const PenaltyTerms& penalty) {
  Bounds bounds{problem.hard ? kInfinity : penalty.primal + sums.loss,
                sums.dual_term - penalty.dual, 2 * kRoundoff<double> * sums.dual_term_size,
                penalty.mismatch, sums.dual_term - penalty.matched_dual};
  // A model that separates the classes can be stretched until it has no loss. With a large C, that
  // costs less than errors the size of rounding do.
  if (problem.classifies && sums.worst < 1) {
    const double stretch = kClearance / (1 - sums.worst);
    const double stretched = penalty.primal * (problem.l1 ? stretch : stretch * stretch);
    if (stretched < bounds.primal_objective) {
      bounds.primal_objective = stretched;
      bounds.stretch = stretch;
    }
  }
  return bounds;
}

LossSums sums_of(const Loss& loss, Vector& residuals, Vector& duals) {
  return loss.measure({residuals.data(), duals.data(), duals.data(), nullptr, nullptr, 0});
}

// Repairs are for a gap that is nearly all mismatch, and not yet lost in rounding.
bool needs_repair(const Bounds& bounds, double tol) {
  constexpr double kNearlyAll = 0.9;
  constexpr double kLeastGap = 1e-10;
  return !bounds.within(tol) &&
         bounds.mismatch > std::max(kNearlyAll * bounds.gap(), kLeastGap * bounds.primal_objective);
}

// Completes a proof that has its residuals and duals.
void measure(const Problem& problem, const Loss& loss, const Vector& model, Certificate& proof) {
  if (problem.free_intercept) loss.balance(proof.duals);
  proof.dual_weights = problem.dual_weights(proof.duals);
  const LossSums sums = sums_of(loss, proof.residuals, proof.duals);
  proof.bounds = bound(problem, sums, model, proof.dual_weights);
  if (problem.hard && sums.dual_term > 0) {
    proof.norm_bound =
        sums.dual_term / std::sqrt(problem.inner(proof.dual_weights, proof.dual_weights));
  }
}

}  // namespace

double Bounds::gap() const {
  return std::max(std::abs(primal_objective - dual_objective), rounding);
}

Bounds bound(const Problem& problem, const LossSums& sums, const Vector& model,
             const Vector& dual_weights) {
  return bounds_of(problem, sums,
                   problem.l1 ? l1_terms(problem, sums, model, dual_weights)
                              : l2_terms(problem, model, dual_weights));
}

// For dual weights v, |v|^2 / 2 is w.v - |w|^2 / 2 plus the mismatch, and w.v is the sum of the
// multipliers times the scores.
Bounds best_case(const Problem& problem, const Loss& loss, std::span<const double> model,
                 Vector& residuals, Vector& duals) {
  double product = 0;
  for (Index first = 0; first < std::ssize(residuals); first += problem.stride()) {
    for (Index at = first; at < first + problem.rows(); ++at) {
      const double score = problem.target[at] - residuals[at];
      product += problem.cost[at - first] * duals[at] * score;
    }
  }
  const double penalty = problem.inner(model, model) / 2;
  Bounds bounds =
      bounds_of(problem, sums_of(loss, residuals, duals), {penalty, product - penalty, 0});
  bounds.dual_objective = std::max(bounds.dual_objective, 0.0);
  return bounds;
}

Certificate certify(const Problem& problem, const Loss& loss, const Vector& model,
                    const Vector& duals, double tol) {
  return certify(problem, loss, model, problem.residuals(model), duals, tol);
}

Certificate certify(const Problem& problem, const Loss& loss, const Vector& model, Vector residuals,
                    const Vector& duals, double tol) {
  Certificate proof{{}, std::move(residuals), {}, problem.copy_of(duals)};
  measure(problem, loss, model, proof);
  for (int round = 0;
       round < kMostRepairs && can_repair(problem) && needs_repair(proof.bounds, tol); ++round) {
    Certificate mended{{}, proof.residuals, {}, proof.duals};
    if (!repair_large_columns(problem, model, proof.dual_weights, mended.duals)) break;
    measure(problem, loss, model, mended);
    if (!(mended.bounds.dual_objective > proof.bounds.dual_objective)) break;
    proof = std::move(mended);
  }
  if (!(proof.bounds.dual_objective > 0))
    proof.bounds.dual_objective = 0;  // as duals of zero prove
  return proof;
}

void conclude(const Problem& problem, const Certificate& proof, double tol, Status otherwise,
              Iterate& iterate) {
  const Bounds& bounds = proof.bounds;
  scale(iterate.model, bounds.stretch);
  iterate.duals = proof.duals;
  Report& report = iterate.report;
  report.status = bounds.within(tol) ? Status::optimal : otherwise;
  const bool gave_up = otherwise == Status::stalled || otherwise == Status::imprecise;
  if (problem.hard && gave_up && std::isinf(bounds.primal_objective))
    report.status = Status::unbounded;
  report.primal_objective = bounds.primal_objective;
  report.dual_objective = bounds.dual_objective;
  report.duality_gap = bounds.gap();
  report.norm_bound = proof.norm_bound;
  report.kernel_scale = std::ranges::max(problem.squared_length);
}

}  // namespace widemargin::linear
