#include "linear/certificate.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace widemargin::linear {
namespace {

// The margin, relative to the data's radius, below which there is said to be none.
constexpr double kLeastMargin = 1e-6;
// Keeps a stretched model's margins at 1 or more when they are rounded in another order.
constexpr double kClearance = 1 + 256 * kRoundoff;

// The penalty's part in the two objectives.
struct PenaltyTerms {
  double primal;
  double dual;
  double mismatch;
};

PenaltyTerms l2_terms(const Problem& problem, const Vector& model, const Vector& pull) {
  Vector difference = pull;
  add_scaled(difference, -1, model);
  return {problem.inner(model, model) / 2, problem.inner(pull, pull) / 2,
          problem.inner(difference, difference) / 2};
}

// The dual needs every |pull| to be at most 1, so the shares are scaled down by the largest. Under
// the squared hinge, gain_size is the linear part of the gain, and the rest is quadratic.
PenaltyTerms l1_terms(const Problem& problem, const LossSums& sums, const Vector& model,
                      const Vector& pull) {
  double norm = 0;
  double largest = 1;
  for (Index j = 0; j < std::ssize(model) - (problem.free_intercept ? 1 : 0); ++j) {
    norm += std::abs(model[j]);
    largest = std::max(largest, std::abs(pull[j]));
  }
  const double gain = (sums.gain_size - (sums.gain_size - sums.gain) / largest) / largest;
  return {norm, sums.gain - gain, norm - problem.inner(model, pull) + sums.gain - gain};
}

}  // namespace

double Bounds::gap() const { return std::max(std::abs(primal - dual), rounding); }

Bounds bound(const Problem& problem, const LossSums& sums, const Vector& model,
             const Vector& pull) {
  const PenaltyTerms penalty =
      problem.l1 ? l1_terms(problem, sums, model, pull) : l2_terms(problem, model, pull);
  Bounds bounds{problem.hard ? kInfinity : penalty.primal + sums.loss, sums.gain - penalty.dual,
                kRoundoff * sums.gain_size, penalty.mismatch};
  // A model that separates the classes can be stretched until it has no loss. With a large C, that
  // costs less than errors the size of rounding do.
  if (problem.classifies && sums.worst < 1) {
    const double stretch = kClearance / (1 - sums.worst);
    const double stretched = penalty.primal * (problem.l1 ? stretch : stretch * stretch);
    if (stretched < bounds.primal) {
      bounds.primal = stretched;
      bounds.stretch = stretch;
    }
  }
  return bounds;
}

Certificate certify(const Problem& problem, const Loss& loss, const Vector& model, Vector shares) {
  Certificate proof{{}, problem.residuals(model), {}};
  if (problem.free_intercept) loss.balance(shares);
  const Vector pull = problem.pull(shares);
  const LossSums sums =
      loss.measure({proof.residuals.data(), shares.data(), shares.data(), nullptr, nullptr, 0});
  proof.bounds = bound(problem, sums, model, pull);
  if (!(proof.bounds.dual > 0)) proof.bounds.dual = 0;  // shares of zero prove that much
  if (problem.hard && sums.gain > 0)
    proof.norm_bound = sums.gain / std::sqrt(problem.inner(pull, pull));
  proof.shares = std::move(shares);
  return proof;
}

bool is_inseparable(const Problem& problem, double norm_bound) {
  if (!problem.hard || !(norm_bound > 0)) return false;
  const double radius = std::sqrt(std::ranges::max(problem.squared_length));
  return std::isinf(norm_bound) || kLeastMargin * norm_bound * radius > 1;
}

void conclude(const Problem& problem, const Certificate& proof, double tol, Status otherwise,
              Iterate& iterate) {
  const Bounds& bounds = proof.bounds;
  scale(iterate.model, bounds.stretch);
  iterate.shares = proof.shares;
  Report& report = iterate.report;
  report.status = bounds.within(tol) ? Status::optimal : otherwise;
  const bool gave_up = otherwise == Status::stalled || otherwise == Status::imprecise;
  if (problem.hard && gave_up && std::isinf(bounds.primal)) report.status = Status::unbounded;
  report.primal_objective = bounds.primal;
  report.dual_objective = bounds.dual;
  report.duality_gap = bounds.gap();
  report.norm_bound = proof.norm_bound;
  report.kernel_scale = std::ranges::max(problem.squared_length);
}

}  // namespace widemargin::linear
