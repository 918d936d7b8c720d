#include "qp/stopping.h"

#include <algorithm>
#include <cmath>

namespace widemargin::qp {
namespace {

// Fractions of the tolerance.
constexpr double kAim32 = 0.9;
constexpr double kAim64 = 0.99;
// Steps are of no use once the violation is this fraction of its own error.
constexpr double kLostFraction = 0.4;
// The largest rounding error among many rows is about this many times DescentError::noise.
constexpr double kStartNoise = 256;
// Rounds in a row that may fail to lower the objective.
constexpr int kMostIdleRounds = 4;
// Each descent corrects the rounding of the one before, so a few are enough if any number is.
constexpr int kMostDescents = 8;
// In nu classification the user does not choose C, and too low a nu amounts to a huge one. A margin
// that the violation still exceeds this many times, after both these numbers of steps, would take
// some twenty times as long again to resolve. Ordinary fits end within three steps a variable.
constexpr double kUnresolvedMargin = 4;
constexpr Index kMarginSteps = 2'000'000;
constexpr Index kMarginStepsPerVariable = 10;
// Past max_time, a pass that is under way, or that completes the report, may still run this long: a
// fraction, and seconds.
constexpr double kGraceFraction = 0.25;
constexpr double kGraceSeconds = 0.25;

Index step_limit(Index variables, Precision precision) {
  // A problem that needs more is ill-conditioned, and float64 lets Newton steps go further.
  if (precision == Precision::float32) return 20'000 + 200 * variables;
  // The guarantee that every fit ends. Hard problems take some hundreds of steps a variable, and
  // small ones fewer, as Newton steps reach all their variables.
  return 200'000 + variables * std::min<Index>(500 + 2 * variables, 5000);
}

bool is_limit(Status status) { return status == Status::max_iter || status == Status::max_time; }

bool is_inseparable(const Workspace& work, Index active) {
  if (!work.state.is_cone()) return false;
  const double bound = norm_bound(work.state, active);
  return std::isinf(bound) || kLeastMargin * bound * work.radius > work.state.target_scale();
}

// In nu classification, sqrt(b'Kb) / |b|_1 is half a distance between the classes' reduced hulls,
// and so bounds the margin. Every gradient must be up to date.
bool has_no_margin(const Workspace& work) {
  const State& state = work.state;
  if (!state.is_relative()) return false;
  const double least =
      std::max(kLeastMargin * work.radius, kRoundoff<double> * state.largest_support_norm());
  return std::sqrt(std::abs(state.quadratic_term(state.size()))) <= least * state.l1_norm();
}

// A user who has set a limit has said how long to wait.
bool is_margin_out_of_reach(const Workspace& work, const GroupExtremes& extremes) {
  if (!work.state.is_relative()) return false;
  if (work.options.max_steps >= 0 || std::isfinite(work.team.max_seconds())) return false;
  const double margin = (extremes[0].centre - extremes[1].centre) / 2;
  return work.steps > std::max(kMarginSteps, kMarginStepsPerVariable * work.state.size()) &&
         extremes.violation() > kUnresolvedMargin * margin;
}

}  // namespace

StoppingRules::StoppingRules(Workspace& work, const DescentError& error)
    : work_(work), error_(error), step_limit_(step_limit(work.state.size(), work.precision)) {}

double StoppingRules::aim(const GroupExtremes& extremes) const {
  return (is_float32() ? kAim32 : kAim64) * (work_.state.tolerance(extremes) - reserve_);
}

// An error that takes all of the tolerance leaves nothing to aim for.
bool StoppingRules::has_met_aim(const GroupExtremes& extremes) {
  if (!is_float32() && extremes.violation() <= aim(extremes)) {
    const double error = residual_error(work_, extremes);
    reserve_ = error < work_.state.tolerance(extremes) ? error : 0;
  }
  return extremes.violation() <= aim(extremes);
}

Index StoppingRules::steps_left() const {
  const Index allowed = work_.options.max_steps;
  const Index left = step_limit_ - work_.descent_steps;
  return allowed < 0 ? left : std::min(left, allowed - work_.steps);
}

void StoppingRules::note_round(double fall, Index active) {
  idle_rounds_ = fall > 0 ? 0 : idle_rounds_ + 1;
  if (is_inseparable(work_, active)) proven_ = Status::unbounded;
  const bool exact = !is_float32() && active == work_.state.size();
  if (exact && has_no_margin(work_)) proven_ = Status::no_margin;
}

std::optional<Status> StoppingRules::reason_to_stop(const GroupExtremes& extremes) {
  const double violation = extremes.violation();
  if (proven_) return proven_;
  if (error_.overflows()) return Status::imprecise;
  if (has_met_aim(extremes)) return Status::optimal;
  // A warm start may be optimal already, and steps that chase float32's errors would spoil it.
  const bool untouched = is_float32() && work_.descent_steps == 0;
  if (untouched && violation <= kStartNoise * error_.noise(extremes)) return Status::optimal;
  if (violation <= error_.noise(extremes) || is_lost_in_rounding(extremes))
    return Status::imprecise;
  if (is_margin_out_of_reach(work_, extremes)) return Status::no_margin;
  if (steps_left() <= 0)
    return work_.descent_steps >= step_limit_ ? Status::stalled : Status::max_iter;
  if (is_out_of_time()) return Status::max_time;
  if (idle_rounds_ >= kMostIdleRounds) return Status::stalled;
  return std::nullopt;
}

// A solve that has paid for the gradient of its start takes a round with it, if the grace allows.
bool StoppingRules::is_out_of_time() const {
  const bool is_owed_a_round = work_.has_paid_for_start && work_.counters.rounds == 0;
  return is_owed_a_round ? is_past_grace(work_.team) : work_.team.out_of_time();
}

// The rows at the extremes may have far larger errors than the typical row. That takes a pass to
// see, so it is looked for only now and then.
bool StoppingRules::is_lost_in_rounding(const GroupExtremes& extremes) const {
  constexpr Index kRoundsBetween = 32;
  if (is_float32() || work_.counters.rounds % kRoundsBetween != kRoundsBetween - 1) return false;
  return extremes.violation() <= kLostFraction * residual_error(work_, extremes);
}

bool is_past_grace(const Team& team, double seconds_ahead) {
  if (std::isinf(team.max_seconds())) return false;  // without reading the clock
  return team.elapsed_seconds() + seconds_ahead >
         team.max_seconds() * (1 + kGraceFraction) + kGraceSeconds;
}

bool is_within_tolerance(const State& state) {
  const GroupExtremes extremes = state.extremes(state.size());
  return extremes.violation() <= state.tolerance(extremes);
}

bool is_conclusive(Status status, Precision precision) {
  return precision == Precision::float64 &&
         (status == Status::unbounded || status == Status::no_margin);
}

std::optional<Status> status_after(const Workspace& work, Status status) {
  const GroupExtremes extremes = work.state.extremes(work.state.size());
  if (const double tolerance = work.state.tolerance(extremes); extremes.violation() <= tolerance) {
    const double error = residual_error(work, extremes);
    if (extremes.violation() + error <= tolerance) return Status::optimal;
    if (!(error < tolerance)) return Status::imprecise;
  }
  if (is_limit(status)) return status;
  if (work.precision == Precision::float64 && status == Status::stalled) return status;
  if (work.descent >= kMostDescents) return Status::imprecise;
  return std::nullopt;
}

Status final_status(const Workspace& work, Status status) {
  if (is_limit(status) || status == Status::unbounded) return status;
  const State& state = work.state;
  const GroupExtremes extremes = state.extremes(state.size());
  if (status == Status::no_margin || has_no_margin(work) || state.margin(extremes) == 0) {
    return Status::no_margin;
  }
  if (status == Status::optimal) return status;
  const double error = residual_error(work, extremes);
  if (!(error <= state.tolerance(extremes))) status = Status::imprecise;
  if (state.is_relative() && !(extremes.violation() + error < state.margin(extremes))) {
    return Status::no_margin;
  }
  // A hard margin that is short of its optimum counts as met only if no row is on the wrong side.
  const bool fitted = extremes.violation() + error < state.target_scale() / 2;
  return state.is_cone() && !fitted ? Status::unbounded : status;
}

double norm_bound(const State& state, Index active) {
  const double linear = state.linear_term(active);
  const double quadratic = std::max(state.quadratic_term(active), 0.0) +
                           8 * kRoundoff<double> * state.squared_terms(active);
  return linear > 0 ? linear / std::sqrt(quadratic) : 0;
}

}  // namespace widemargin::qp
