#include "linear/newton.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "linear/certificate.h"
#include "linear/line_search.h"
#include "linear/separability.h"

namespace widemargin::linear {
namespace {

// A round ends when a step gains less than this fraction of what the round gains for the dual.
constexpr double kSettled = 0.03;
// After a step that met few corners, about this fraction of its gain is left.
constexpr double kLeftAfterFullStep = 0.2;
// How closely a step's equations are solved: looser steps overshoot, and push duals to their
// bounds.
constexpr double kAccuracy = 0.02;
constexpr double kFinishingAccuracy = 1e-4;
// The first smoothing is this many typical errors, so that a typical dual starts off its bounds. A
// start near the optimum gets less, down to this fraction.
constexpr double kFirstSmoothing = 2;
constexpr double kLeastFirstFraction = 0.01;
constexpr int kFinishingSteps = 2;
// The points keep the rounding of the widest smoothing that they have held. If that dwarfs the
// errors, they are computed afresh once it has narrowed by this factor.
constexpr double kFreshNarrowing = 1e-6;
constexpr Index kLongRound = 16;  // steps
// Steps in a row that may improve neither objective.
constexpr int kMostIdleSteps = 12;
// Steps whose equations defeat conjugate gradients are very slow. This many must halve the gap.
constexpr int kMostUnsolvedSteps = 6;

// The factor on the smoothing after a round of this many steps: bold after an easy one.
double narrowing(Index steps) { return steps <= 2 ? 0.1 : (steps <= 6 ? 0.25 : 0.5); }

// The mean error of a model of zeros, weighted by cost.
double typical_error(const Problem& problem) {
  if (problem.classifies) return 1;
  double error = 0;
  double weight = 0;
  for (Index i = 0; i < problem.rows(); ++i) {
    error += problem.cost[i] * std::abs(problem.target[i]);
    weight += problem.cost[i];
  }
  return error / weight;
}

class MultiplierMethod {
 public:
  MultiplierMethod(const Problem& problem, const Loss& loss, Penalty& penalty,
                   const Options& options, Deadline& deadline, Iterate& iterate)
      : problem_(problem),
        loss_(loss),
        penalty_(penalty),
        options_(options),
        deadline_(deadline),
        best_(iterate),
        model_(iterate.model),
        duals_(problem.copy_of(iterate.duals)),
        centre_(problem.copy_of(duals_)),
        change_(problem.zeros()),
        curvature_(problem.zeros()),
        rate_(problem.zeros()) {}

  void solve() {
    Certificate proof = certify(problem_, loss_, model_, duals_, options_.tol);
    best_bounds_ = proof.bounds;
    const bool tight = options_.tol < kTightTolerance && proof.bounds.primal_objective > 0;
    int finishing = tight ? kFinishingSteps : 0;
    if (proof.bounds.within(options_.tol) && !tight) return finish(proof, Status::optimal);
    if (const auto status = reason_to_stop()) return finish(proof, *status);
    smoothing_ = first_smoothing(proof.bounds);
    restart(std::move(proof.residuals));
    for (;;) {
      if (const auto status = reason_to_stop()) return give_up(*status);
      step();
      const bool close = bounds_.within(options_.tol) && finishing-- <= 0;
      const bool looks_final = close || looks_inseparable(dual_weights_);
      // What steps remove only slowly of the mismatch, a certificate may repair.
      const bool is_slow = idle_steps_ == 1 || round_steps_ % kLongRound == 0;
      if (looks_final || (is_slow && is_only_mismatch())) {
        proof = certify(problem_, loss_, model_, duals_, options_.tol);
        if (proof.bounds.within(options_.tol)) return finish(proof, Status::optimal);
        if (separability_.is_ruled_out(proof.norm_bound)) return finish(proof, Status::unbounded);
        if (looks_final) restart(std::move(proof.residuals));
      }
      keep_best();
      if (round_is_over()) next_round();
    }
  }

 private:
  [[nodiscard]] RowState state() {
    return {point_.data(),  centre_.data(),    duals_.data(),
            change_.data(), curvature_.data(), smoothing_};
  }

  [[nodiscard]] double first_smoothing(const Bounds& start) const {
    double smoothing = penalty_.safe_smoothing();
    if (problem_.hard) return smoothing > 0 ? smoothing : 1;
    if (problem_.damping == 0) smoothing = std::max(smoothing, kFirstSmoothing * typical_error_);
    const double closeness =
        std::clamp(std::sqrt(start.gap() / start.primal_objective), kLeastFirstFraction, 1.0);
    return useful(smoothing * std::min(closeness, options_.first_smoothing));
  }

  [[nodiscard]] double useful(double smoothing) const {
    return smoothing < problem_.damping ? 0 : smoothing;
  }

  // Drops the rounding that the running residuals and dual weights have gathered.
  void restart(Vector residuals) {
    point_ = std::move(residuals);
    fresh_smoothing_ = smoothing_;
    add_scaled(point_, smoothing_, centre_);
    sums_ = loss_.advance(state(), rate_, 0);
    dual_weights_ = problem_.dual_weights(duals_);
    estimate();
  }

  void move(double step) {
    sums_ = loss_.advance(state(), rate_, step);
    problem_.add_transposed(change_, dual_weights_);
    estimate();
  }

  // Not a true bound: multipliers that do not sum to zero are priced at the current intercept,
  // where a certificate would repair them.
  void estimate() {
    bounds_ = bound(problem_, sums_, model_, dual_weights_);
    for (const Index j : problem_.free_unknowns()) {
      bounds_.dual_objective -= dual_weights_[j] * model_[j];
      bounds_.matched_dual -= dual_weights_[j] * model_[j];
    }
  }

  void step() {
    const double accuracy =
        bounds_.within(std::max(options_.tol, kTightTolerance)) ? kFinishingAccuracy : kAccuracy;
    const auto [direction, is_accurate] = penalty_.direction(
        {model_, dual_weights_, curvature_, smoothing_ + problem_.damping, deadline_}, accuracy);
    ++best_.report.steps;
    ++round_steps_;
    unsolved_steps_ += is_accurate ? 0 : 1;
    decrease_ = outlook_ = 0;
    const auto penalty_at = penalty_.along(model_, direction);
    const double slope = penalty_at(0).slope - dot(direction, dual_weights_);
    if (!(slope < 0 && std::isfinite(slope))) return;
    problem_.multiply(direction, rate_);
    int trials = 0;
    const double step = find_step(slope, penalty_.longest_step(), [&](double trial) {
      ++trials;
      const Derivatives loss = loss_.derivatives(state(), rate_, trial);
      const Derivatives penalty = penalty_at(trial);
      return Derivatives{loss.slope + penalty.slope, loss.curvature + penalty.curvature};
    });
    add_scaled(model_, step, direction);
    move(step);
    decrease_ = -slope / 2 * step;
    outlook_ = -slope / 2 * (trials == 1 ? kLeftAfterFullStep : std::max(step, 1.0));
    problem_.design.team().note_violation(std::min(bounds_.gap() / bounds_.primal_objective, 1.0));
  }

  // Whether the rest of the gap is well within tol.
  [[nodiscard]] bool is_only_mismatch() const {
    const double left = std::max(std::abs(bounds_.primal_objective - bounds_.matched_dual),
                                 bounds_.rounding - bounds_.mismatch);
    return left <= options_.tol / 2 * (bounds_.primal_objective - left);
  }

  // Steps remove the mismatch from the gap; only a new round can remove the rest.
  [[nodiscard]] bool round_is_over() const {
    if (smoothing_ == 0 || is_only_mismatch()) return false;
    // Steps bring the dual weights to the model, and may thereby prove that there is no margin.
    if (looks_inseparable(model_)) return false;
    return outlook_ <= kSettled * smoothing_ * sums_.shift / 2 || idle_steps_ > 2;
  }

  void next_round() {
    const double next =
        useful(smoothing_ * std::max(narrowing(round_steps_), options_.least_narrowing));
    for (Index at = 0; at < std::ssize(point_); ++at) {
      point_[at] += next * duals_[at] - smoothing_ * centre_[at];
      centre_[at] = duals_[at];
    }
    smoothing_ = next;
    round_steps_ = 0;
    // Beside a huge column, many rounds may pass before the smoothing lets the others count.
    if (smoothing_ > typical_error_) idle_steps_ = 0;
    const bool is_stale = fresh_smoothing_ > kFirstSmoothing * typical_error_ &&
                          smoothing_ + problem_.damping < kFreshNarrowing * fresh_smoothing_;
    if (is_stale) return restart(problem_.residuals(model_));
    move(0);
  }

  // By the bound on the norm that these dual weights give.
  [[nodiscard]] bool looks_inseparable(const Vector& weights) const {
    return problem_.hard && separability_.is_ruled_out(sums_.dual_term /
                                                       std::sqrt(problem_.inner(weights, weights)));
  }

  // Neither objective is monotonic, so the best model and the best duals are kept apart.
  void keep_best() {
    const double noise = 32 * kRoundoff<double> * sums_.dual_term_size;
    const bool gained = decrease_ > noise ||
                        bounds_.primal_objective < best_bounds_.primal_objective - noise ||
                        bounds_.dual_objective > best_bounds_.dual_objective + noise;
    idle_steps_ = gained ? 0 : idle_steps_ + 1;
    if (bounds_.primal_objective <= best_bounds_.primal_objective) {
      best_bounds_.primal_objective = bounds_.primal_objective;
      best_.model = model_;
    }
    if (bounds_.dual_objective > best_bounds_.dual_objective) {
      best_bounds_.dual_objective = bounds_.dual_objective;
      best_.duals = duals_;
    }
    deadline_.note_gap(best_bounds_.gap());
    if (best_bounds_.gap() < halved_gap_ / 2) {
      halved_gap_ = best_bounds_.gap();
      unsolved_steps_ = 0;
    }
  }

  [[nodiscard]] std::optional<Status> reason_to_stop() const {
    if (best_.report.steps >= options_.max_steps) return Status::max_iter;
    if (deadline_.has_passed()) return Status::max_time;
    if (idle_steps_ >= kMostIdleSteps || !std::isfinite(bounds_.dual_objective))
      return Status::imprecise;
    if (unsolved_steps_ >= kMostUnsolvedSteps) return Status::stalled;
    return std::nullopt;
  }

  void finish(const Certificate& proof, Status status) {
    best_.model = std::move(model_);
    conclude(problem_, proof, options_.tol, status, best_);
  }

  void give_up(Status status) {
    const Certificate proof = certify(problem_, loss_, best_.model, best_.duals);
    conclude(problem_, proof, options_.tol, status, best_);
  }

  const Problem& problem_;
  const Loss& loss_;
  Penalty& penalty_;
  const Options& options_;
  Deadline& deadline_;
  Iterate& best_;
  Bounds best_bounds_;
  double typical_error_ = typical_error(problem_);
  Separability separability_{problem_};

  Vector model_;
  Vector dual_weights_;
  Vector duals_;
  Vector centre_;
  Vector point_;
  Vector change_;
  Vector curvature_;
  Vector rate_;  // of the scores, along the last direction
  double smoothing_ = 0;
  double fresh_smoothing_ = 0;  // at the last restart
  LossSums sums_{};
  Bounds bounds_;
  double decrease_ = 0;  // by the last step, roughly
  double outlook_ = 0;   // a guess at what more steps could gain in this round
  Index round_steps_ = 0;
  int idle_steps_ = 0;
  int unsolved_steps_ = 0;  // since the gap was halved_gap_
  double halved_gap_ = kInfinity;
};

}  // namespace

void solve_by_newton(const Problem& problem, const Loss& loss, Penalty& penalty,
                     const Options& options, Deadline& deadline, Iterate& iterate) {
  MultiplierMethod(problem, loss, penalty, options, deadline, iterate).solve();
}

}  // namespace widemargin::linear
