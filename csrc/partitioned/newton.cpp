#include "partitioned/newton.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/math.h"

namespace widemargin::partitioned {
namespace {

// Wolfe's conditions: the fraction of the promised decrease to gain, and of the slope to lose.
constexpr double kLeastGain = 1e-4;
constexpr double kLeastFlattening = 0.1;
// Interpolation may creep up on a sharp bend, so now and then the bracket is halved. A search that
// takes more passes than the most is lost in rounding.
constexpr int kTrialsAHalving = 4;
constexpr int kMostTrials = 40;
// The smoothing is cut once a step promises only this fraction of its bias, by a factor in this
// range. Cutting sooner or deeper loses the curved rows, which takes more passes than it saves.
constexpr double kSettled = 0.01;
constexpr double kDeepestCut = 0.3;
constexpr double kMildestCut = 0.5;
// L-BFGS's usual memory.
constexpr std::size_t kSecants = 10;
// Steps in a row that may lower neither the objective nor the gap.
constexpr int kPatience = 3;
// The reach grows this much a stage. A target that is let out still counts beside those that are
// not.
constexpr double kReachFactor = 1000;

}  // namespace

SummedNewton::SummedNewton(const Loss& loss, Vector start, const NewtonOptions& options)
    : squared_(loss.squared != 0),
      options_(options),
      point_(std::move(start)),
      best_point_(point_) {
  begin_stage();
}

void SummedNewton::begin_stage() {
  point_ = best_point_;
  report_ = {.status = Status::max_iter,
             .steps = report_.steps,
             .primal_objective = kInfinity,
             .duality_gap = kInfinity};
  idle_steps_ = 0;
  search_.reset();
}

bool SummedNewton::advance(std::span<const double> values, Team& team) {
  Position there = visit(values);
  drawn_in_ = there.sums.drawn_in();
  const bool optimal = report_.duality_gap <= options_.tol * report_.primal_objective &&
                       std::isfinite(report_.primal_objective);
  if (!optimal &&
      (search_ ? continue_search(*search_, std::move(there), team) : leave(std::move(there), team)))
    return true;
  if (drawn_in_ == 0) {
    report_.status = optimal ? Status::optimal : Status::imprecise;
    return false;
  }
  options_.reach *= kReachFactor;
  begin_stage();
  return true;
}

// With targets drawn in, the dual is that of another problem, and proves nothing.
Report SummedNewton::report() const {
  if (drawn_in_ == 0) return report_;
  Report report = report_;
  report.duality_gap = report.primal_objective += drawn_in_;
  report.dual_objective = 0;
  return report;
}

double SummedNewton::penalised(Index j) const {
  return options_.free_intercept && j + 1 == std::ssize(point_) ? 0 : 1;
}

// Notes the bounds that the sums prove.
SummedNewton::Position SummedNewton::visit(std::span<const double> values) {
  Sums sums(std::ssize(point_), options_.hessian);
  if (values.size() != sums.values().size()) throw std::invalid_argument("Wrong number of sums.");
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    throw std::domain_error(
        "The objective overflows float64 at this scale. Scale the features and targets, or lower C "
        "or the weights.");
  }
  std::ranges::copy(values, sums.values().begin());
  double penalty = 0;
  Vector gradient(point_.size());
  for (Index j = 0; j < std::ssize(point_); ++j) {
    penalty += penalised(j) * squared(point_[j]) / 2;
    gradient[j] = penalised(j) * point_[j] - sums.dual_weights(0)[j] - sums.dual_weights(1)[j];
  }
  if (penalty + sums.loss() < report_.primal_objective) {
    best_point_ = point_;
    report_.primal_objective = penalty + sums.loss();
  }
  raise_dual(sums);
  report_.duality_gap =
      std::max(std::abs(report_.primal_objective - report_.dual_objective), rounding_);
  report_.steps = passes_++;  // the first pass only measures the start
  const double value = penalty + sums.smoothed_loss();
  return {point_, value, std::move(gradient), std::move(sums)};
}

// Under a free intercept the multipliers must sum to zero, so the heavier side is scaled down.
void SummedNewton::raise_dual(Sums& sums) {
  const std::array totals{sums.dual_weights(0).back(), -sums.dual_weights(1).back()};
  Vector weights(point_.size());
  double dual = 0;
  for (const Index side : {0, 1}) {
    const bool heavier = options_.free_intercept && totals[side] > totals[1 - side];
    const double factor = heavier ? totals[1 - side] / totals[side] : 1;
    add_scaled(weights, factor, sums.dual_weights(side));
    dual += factor * sums.linear_term(side);
    if (squared_) dual -= squared(factor) * sums.squares(side) / 4;
  }
  if (options_.free_intercept) weights.back() = 0;
  dual -= dot(weights, weights) / 2;
  if (dual > report_.dual_objective) {
    report_.dual_objective = dual;
    rounding_ =
        2 * kRoundoff<double> * (std::abs(sums.linear_term(0)) + std::abs(sums.linear_term(1)));
  }
}

// Cuts the smoothing, or begins a line search. False if neither would help.
bool SummedNewton::leave(Position here, Team& team) {
  prepare_inverse(here.sums, team);
  Vector step = here.gradient;
  apply_inverse(step, team);
  const double decrement = dot(here.gradient, step);
  scale(step, -1);

  const double bias = here.sums.bias();
  const double allowed = std::max(options_.tol * report_.primal_objective / 2, rounding_);
  if (bias > allowed && decrement < kSettled * bias) {
    // The bias falls as the square of the smoothing. The point moves so that the curved rows'
    // excesses shrink with the smoothing, which keeps their duals as they were.
    const double factor = std::clamp(std::sqrt(allowed / bias / 2), kDeepestCut, kMildestCut);
    options_.smoothing *= factor;
    apply_inverse(here.sums.curved_dual_weights(), team);
    point_ = std::move(here.point);
    add_scaled(point_, 1, step);
    add_scaled(point_, 1 - factor, here.sums.curved_dual_weights());
    return true;
  }
  if (!(decrement > 0)) return false;
  const Trial start = along(here, step, 0);
  aim(search_.emplace(
      LineSearch{std::move(here), std::move(step), report_.duality_gap, start, start}));
  return true;
}

// Takes the whole step if that is any good, and else closes in on the minimum along it.
bool SummedNewton::continue_search(LineSearch& search, Position there, Team& team) {
  const Trial& start = search.start;
  const Trial trial = along(there, search.step, search.length);
  if (trial.slope > 0 && trial.value > start.value + kLeastGain * trial.length * start.slope) {
    search.high = trial;
  } else if (search.high && trial.slope < (1 - kLeastFlattening) * start.slope) {
    search.low = trial;
    search.at_low = std::move(there);
  } else {
    if (!options_.hessian && trial.slope > start.slope) {
      if (secants_.size() == kSecants) secants_.pop_front();
      Secant& secant = secants_.emplace_back(Secant{search.step, there.gradient});
      scale(secant.step, trial.length);
      add_scaled(secant.change, -1, search.origin.gradient);
    }
    return end_search(search, std::move(there), team);
  }
  if (++search.trials == kMostTrials) {
    return search.at_low && end_search(search, std::move(*search.at_low), team);
  }

  // A Newton step back from the high end, or else where the two ends' tangents cross.
  const Trial& low = search.low;
  const Trial& high = *search.high;
  const double width = high.length - low.length;
  const double offset =
      high.slope < high.curvature * width
          ? width - high.slope / high.curvature
          : (high.slope * width - (high.value - low.value)) / (high.slope - low.slope);
  const bool halve = search.trials % kTrialsAHalving == 0 || !(0 < offset && offset < width);
  search.length = low.length + (halve ? width / 2 : offset);
  aim(search);
  return true;
}

bool SummedNewton::end_search(LineSearch& search, Position there, Team& team) {
  const bool gained = report_.duality_gap < search.gap || there.value < search.start.value;
  idle_steps_ = gained ? 0 : idle_steps_ + 1;
  search_.reset();
  return idle_steps_ < kPatience && leave(std::move(there), team);
}

void SummedNewton::aim(const LineSearch& search) {
  point_ = search.origin.point;
  add_scaled(point_, search.length, search.step);
}

SummedNewton::Trial SummedNewton::along(Position& position, const Vector& step,
                                        double length) const {
  double curvature = 0;
  for (Index j = 0; options_.hessian && j < std::ssize(step); ++j) {
    curvature += step[j] * (dot(position.sums.hessian_row(j), step) + penalised(j) * step[j]);
  }
  return {length, position.value, dot(position.gradient, step), curvature};
}

void SummedNewton::prepare_inverse(Sums& sums, Team& team) {
  const Index width = std::ssize(point_);
  diagonal_.resize(width);
  for (Index j = 0; j < width; ++j) {
    const double entry = penalised(j) + sums.hessian_diagonal(j);
    diagonal_[j] = entry > 0 ? entry : 1;  // a free intercept has none if no row is curved
  }
  if (!options_.hessian) return;
  factor_.reset(width);
  for (Index j = 0; j < width; ++j) {
    std::ranges::copy(sums.hessian_row(j).subspan(j), factor_[j] + j);
    factor_[j][j] = diagonal_[j];
  }
  factor_.factorise(dense::BadPivot::raise, team);
}

// Without a Hessian, this is L-BFGS's two loops around a multiple of the inverse diagonal.
void SummedNewton::apply_inverse(std::span<double> values, Team& team) const {
  if (options_.hessian) return factor_.solve(values, team);
  Vector projections(secants_.size());
  for (Index k = std::ssize(secants_) - 1; k >= 0; --k) {
    const auto& [step, change] = secants_[k];
    projections[k] = dot(step, values) / dot(step, change);
    add_scaled(values, -projections[k], change);
  }
  double multiple = 1;
  if (!secants_.empty()) {
    const auto& [step, change] = secants_.back();
    double squares = 0;
    for (Index j = 0; j < std::ssize(change); ++j) squares += squared(change[j]) / diagonal_[j];
    multiple = dot(step, change) / squares;
  }
  for (Index j = 0; j < std::ssize(values); ++j) values[j] *= multiple / diagonal_[j];
  for (Index k = 0; k < std::ssize(secants_); ++k) {
    const auto& [step, change] = secants_[k];
    add_scaled(values, projections[k] - dot(change, values) / dot(step, change), step);
  }
}

}  // namespace widemargin::partitioned
