#include "linear/coordinate_descent.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/random.h"
#include "linear/certificate.h"
#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// All rows are looked at again when the gap of the active ones has fallen by this factor.
constexpr double kGapBetweenChecks = 0.1;
constexpr double kLastGoal = 0.8;  // of the tolerance, so that the last check seldom fails
// A row is shrunk if the gradient holds its dual on a bound by this fraction of the last pass's
// worst violation. Few rows come near the worst, and the checks bring mistakes back.
constexpr double kShrinkingDepth = 0.2;
// Momentum would amplify the noise of the random order. So it waits some passes, the moves under it
// are shortened, and it ends if the gap grows.
constexpr double kPassesBeforeMomentum = 3;
constexpr double kShortening = 0.7;
constexpr double kMostGapGrowth = 3;
// Rows within this fraction of the worst violation are hot. Their extra turns cost half a pass at
// most.
constexpr double kHotFraction = 0.4;
constexpr Index kPassOverRevisits = 2;
// Descent is said to crawl unless doubling its steps, from this many on, cuts the gap this much.
constexpr Index kFirstReview = 25;
constexpr double kGapBetweenReviews = 0.4;
constexpr Index kEntriesBetweenPolls = Index{1} << 18;

class CoordinateDescent {
 public:
  CoordinateDescent(const Problem& problem, const Loss& loss, Iterate& iterate)
      : problem_(problem),
        loss_(loss),
        design_(*problem.design.stored()),
        iterate_(iterate),
        before_(iterate.duals),
        active_(problem.rows()),
        residuals_(problem.outputs),
        duals_(problem.outputs),
        between_polls_(ceil_div(kEntriesBetweenPolls, design_.entries_a_row() * problem.outputs)),
        least_stiffness_(2 * kRoundoff<double> * problem.stiffness()) {
    std::iota(active_.begin(), active_.end(), 0);
    const Vector dual_weights = problem.dual_weights(iterate.duals);
    for (Index j = 0; j < problem.unknowns(); ++j) {
      if (!problem.is_free(j)) iterate.model[j] = dual_weights[j];
    }
    for (Index m = 1; m <= problem.outputs; ++m)
      imbalance_.push_back(dual_weights[m * design_.width() - 1]);
  }

  bool solve(double tol, Index steps) {
    const Index most_visits = steps * problem_.rows();
    double goal = -1;
    while (has_room(most_visits)) {
      extrapolate();
      const double gap = pass();
      iterate_.report.steps = ceil_div(visits_, problem_.rows());
      if (crawls(gap)) break;
      streak_ = agreement_ > 0 && gap < kMostGapGrowth * least_gap_ ? streak_ + 1 : 0;
      least_gap_ = streak_ > 0 ? std::min(gap, least_gap_) : gap;
      if (goal < 0) goal = kGapBetweenChecks * gap;
      if (gap > goal && !active_.empty()) continue;
      const Certificate proof = certify(problem_, loss_, iterate_.model, iterate_.duals);
      design_.team().note_violation(
          std::min(proof.bounds.gap() / proof.bounds.primal_objective, 1.0));
      if (proof.bounds.within(tol)) {
        conclude(problem_, proof, tol, Status::optimal, iterate_);
        return true;
      }
      const double still_to_fall = tol * proof.bounds.dual_objective / proof.bounds.gap();
      goal = gap * std::max(kGapBetweenChecks, kLastGoal * still_to_fall);
      reactivate(proof.residuals);
      visits_ += problem_.rows();
    }
    return false;
  }

 private:
  [[nodiscard]] bool has_room(Index most_visits) const {
    return !active_.empty() && visits_ + std::ssize(active_) <= most_visits &&
           least_stiffness_ > 0 && !design_.team().out_of_time();
  }

  bool crawls(double gap) {
    best_gap_ = std::min(best_gap_, gap);
    if (iterate_.report.steps < next_review_) return false;
    next_review_ *= 2;
    return !(best_gap_ < kGapBetweenReviews * std::exchange(reviewed_gap_, best_gap_));
  }

  // Nesterov's momentum, which ends when a pass turns back. O'Donoghue and Candes, FoCM 15 (2015).
  void extrapolate() {
    const double momentum = std::max(streak_ - kPassesBeforeMomentum, 0.0) / (streak_ + 3);
    Vector& wanted = residuals_;
    for (Index at = 0; at < std::ssize(active_); ++at) {
      if (at % between_polls_ == 0) design_.team().check();
      const Index i = active_[at];
      for (Index m = 0; m < problem_.outputs; ++m) {
        const double dual = duals_[m] = iterate_.duals[m * problem_.stride() + i];
        const double before = std::exchange(before_[m * problem_.stride() + i], dual);
        wanted[m] = dual == 0 ? 0 : dual + momentum * (dual - before);
      }
      if (wanted == duals_) continue;
      loss_.clip(i, wanted);
      move(i, wanted);
    }
    agreement_ = 0;
  }

  // Returns the sum of the rows' gaps, each as it was before that row's move.
  double pass() {
    visits_ += std::ssize(active_);
    random_.shuffle(std::span(active_));
    double gap = 0;
    double violation = 0;
    Index kept = 0;
    for (Index at = 0; at < std::ssize(active_); ++at) {
      if (at % between_polls_ == 0) design_.team().check();
      if (at + 1 < std::ssize(active_)) design_.prefetch(active_[at + 1]);
      const Index i = active_[at];
      const RowOptimality fit = visit(i);
      if (can_shrink(fit)) continue;
      active_[kept++] = i;
      gap += problem_.cost[i] * fit.gap;
      violation = std::max(violation, fit.violation);
      if (fit.violation > kHotFraction * violation_) hot_.push_back(i);
      if (fit.violation > 0) update(i);
    }
    active_.resize(kept);
    violation_ = violation;
    revisit_hot_rows();
    for (Index m = 0; problem_.free_intercept && m < problem_.outputs; ++m) {
      iterate_.model[(m + 1) * design_.width() - 1] += imbalance_[m];
    }
    return gap;
  }

  // Near copies with opposite labels undo each other's moves, and so climb by one small move a
  // pass. Where the worst violators are few, they get many turns among themselves.
  void revisit_hot_rows() {
    const Index turns =
        std::ssize(active_) / std::max<Index>(kPassOverRevisits * std::ssize(hot_), 1);
    double violation = violation_;
    for (Index turn = 1; turn < turns && violation > kHotFraction * violation_; ++turn) {
      design_.team().check();
      violation = 0;
      for (const Index i : hot_) {
        violation = std::max(violation, visit(i).violation);
        update(i);
      }
    }
    hot_.clear();
  }

  RowOptimality visit(Index i) {
    for (Index m = 0; m < problem_.outputs; ++m) {
      const double score = design_.multiply_row(i, &iterate_.model[m * design_.width()]);
      residuals_[m] = problem_.target[m * problem_.stride() + i] - score;
    }
    return assess(i);
  }

  RowOptimality assess(Index i) {
    for (Index m = 0; m < problem_.outputs; ++m) {
      duals_[m] = iterate_.duals[m * problem_.stride() + i];
    }
    return loss_.assess(i, residuals_, duals_);
  }

  [[nodiscard]] bool can_shrink(const RowOptimality& fit) const {
    return fit.violation < -kShrinkingDepth * violation_;
  }

  // Maximises the dual objective over one row. That is the projection of loss.h, with the row's
  // stiffness as the smoothing and its present duals as the centre.
  void update(Index i) {
    const double cost = problem_.cost[i];
    const double stiffness = std::max(cost * problem_.squared_length[i], least_stiffness_) /
                             (streak_ > kPassesBeforeMomentum ? kShortening : 1);
    Vector& wanted = residuals_;
    add_scaled(wanted, stiffness, duals_);
    loss_.project(i, stiffness, wanted);
    for (Index m = 0; m < problem_.outputs; ++m) {
      const double whole = wanted[m] - before_[m * problem_.stride() + i];
      agreement_ += cost * stiffness * (wanted[m] - duals_[m]) * whole;
    }
    move(i, wanted);
  }

  void move(Index i, const Vector& wanted) {
    for (Index m = 0; m < problem_.outputs; ++m) {
      const double change = problem_.cost[i] * (wanted[m] - duals_[m]);
      if (change == 0) continue;
      iterate_.duals[m * problem_.stride() + i] = wanted[m];
      design_.add_row(i, change, &iterate_.model[m * design_.width()]);
      imbalance_[m] += change * design_.constant();
    }
  }

  void reactivate(const Vector& residuals) {
    active_.clear();
    least_gap_ = kInfinity;
    for (Index i = 0; i < problem_.rows(); ++i) {
      for (Index m = 0; m < problem_.outputs; ++m) {
        residuals_[m] = residuals[m * problem_.stride() + i];
      }
      if (!can_shrink(assess(i))) active_.push_back(i);
    }
  }

  const Problem& problem_;
  const Loss& loss_;
  const StoredDesign& design_;
  Iterate& iterate_;
  Random random_;
  Vector before_;  // the duals before the last pass and its extrapolation
  std::vector<Index> active_;
  std::vector<Index> hot_;
  Vector residuals_;  // of the row in hand
  Vector duals_;      // likewise
  Vector imbalance_;  // the dual weight of each intercept
  Index between_polls_;
  double least_stiffness_;
  double violation_ = kInfinity;
  double agreement_ = 0;  // between the moves of a pass and their sum with its extrapolation
  double streak_ = 0;     // passes since the momentum last ended
  double least_gap_ = kInfinity;  // of those passes
  double best_gap_ = kInfinity;   // of all passes
  double reviewed_gap_ = kInfinity;
  Index next_review_ = kFirstReview;
  Index visits_ = 0;
};

}  // namespace

bool solve_by_coordinate_descent(const Problem& problem, const Loss& loss, double tol, Index steps,
                                 Iterate& iterate) {
  return CoordinateDescent(problem, loss, iterate).solve(tol, steps);
}

}  // namespace widemargin::linear
