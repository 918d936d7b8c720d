#include "linear/coordinate_descent.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linear/certificate.h"
#include "linear/dual_passes.h"

namespace widemargin::linear {
namespace {

// A check looks at all the rows again, and costs about an epoch. One is due when the active rows'
// gap has fallen by the factor and the fewest epochs have passed, or else after the most.
constexpr double kGapBetweenChecks = 0.1;
constexpr Index kFewestEpochsBetweenChecks = 2;
constexpr Index kMostEpochsBetweenChecks = 12;
// Fitting the preconditioner costs some epochs too. It is considered whenever the number of passes
// has doubled, unless each of them has cut the gap by this factor.
constexpr double kQuickPass = 0.6;
// Descent is said to crawl unless doubling its epochs, from this many on, cuts the gap by a factor.
// Newton's method is at its best on a squared loss with more active rows than columns, so there
// descent must do more.
constexpr Index kFirstReview = 25;
constexpr double kGapBetweenReviews = 0.7;
constexpr double kSquaredGapBetweenReviews = 0.2;
constexpr double kLoadBetweenReviews = 0.98;

// Nesterov's momentum, which starts afresh when a pass turns back or the gap grows. O'Donoghue and
// Candes, FoCM 15 (2015). It amplifies the noise of the random order, so it waits some passes, and
// the moves under it are shortened.
class Momentum {
 public:
  [[nodiscard]] double factor() const { return std::max(streak_ - kWait, 0.0) / (streak_ + 3); }
  [[nodiscard]] double shortening() const { return streak_ > kWait ? kShortening : 1; }

  void note(const PassResult& pass) {
    trend_ = std::isinf(least_trend_) ? pass.gap : trend_ + kTrendWeight * (pass.gap - trend_);
    least_trend_ = std::min(least_trend_, trend_);
    streak_ += 1;
    if (!(pass.agreement > 0 && trend_ <= kMostGrowth * least_trend_)) restart();
  }

  void restart() {
    streak_ = 0;
    forget_gaps();
  }

  // For when the gaps to come are those of other rows.
  void forget_gaps() { least_trend_ = kInfinity; }

 private:
  static constexpr double kWait = 3;
  static constexpr double kShortening = 0.8;
  // One pass's gap is noisy, so growth is judged by a moving average.
  static constexpr double kTrendWeight = 0.25;
  static constexpr double kMostGrowth = 1.5;

  double streak_ = 0;  // passes since the last restart
  double trend_ = 0;
  double least_trend_ = kInfinity;
};

class CoordinateDescent {
 public:
  CoordinateDescent(const Problem& problem, const Loss& loss, double tol, Deadline& deadline,
                    Iterate& iterate)
      : problem_(problem),
        loss_(loss),
        tol_(tol),
        deadline_(deadline),
        iterate_(iterate),
        passes_(problem, loss, iterate) {}

  bool solve(Index most_epochs) {
    for (Index count = 1; has_room(most_epochs); ++count) {
      const PassResult pass = passes_.run(momentum_.factor(), momentum_.shortening());
      iterate_.report.steps = ceil_div(epochs(), problem_.outputs);
      if (crawls(pass.gap)) break;
      momentum_.note(pass);
      if (count == 1) set_first_goals(pass.gap);
      if (count == next_adaptation_) consider_adapting(pass.gap);
      if (is_check_due(pass.gap) && check(pass.gap)) return true;
    }
    passes_.write_duals();
    passes_.write_model();
    return false;
  }

 private:
  [[nodiscard]] Index visits() const { return passes_.visits() + checks_ * problem_.rows(); }

  [[nodiscard]] Index epochs() const { return ceil_div(visits(), problem_.rows()); }

  [[nodiscard]] bool has_room(Index most_epochs) const {
    return passes_.active_rows() > 0 &&
           visits() + passes_.active_rows() <= most_epochs * problem_.rows() &&
           !deadline_.has_passed();
  }

  bool crawls(double gap) {
    best_gap_ = std::min(best_gap_, gap);
    if (epochs() < next_review_) return false;
    next_review_ *= 2;
    const bool suits_newton =
        problem_.damping > 0 && passes_.active_rows() > problem_.design.width();
    const double factor = suits_newton ? kSquaredGapBetweenReviews : kGapBetweenReviews;
    const bool has_gained = best_gap_ < factor * std::exchange(reviewed_gap_, best_gap_);
    if (problem_.outputs == 1) return !has_gained;
    // With several outputs, the gap may stand still while descent finds which duals are loose. That
    // takes Newton's method far longer, so fewer loose duals count as progress too.
    const Vector loads = passes_.loads();
    const double load = std::accumulate(loads.begin(), loads.end(), 0.0);
    return load >= kLoadBetweenReviews * std::exchange(reviewed_load_, load) && !has_gained;
  }

  // Until a check gives the dual objective, the penalty stands in for it.
  void set_first_goals(double gap) {
    next_goal_ = kGapBetweenChecks * gap;
    last_goal_ = tol_ * problem_.inner(passes_.model(), passes_.model()) / 2;
  }

  void consider_adapting(double gap) {
    const double quick = std::pow(kQuickPass, static_cast<double>(next_adaptation_) / 2);
    next_adaptation_ *= 2;
    if (gap > quick * std::exchange(adapted_gap_, gap) && passes_.adapt()) momentum_.restart();
  }

  [[nodiscard]] bool is_check_due(double gap) const {
    const Index due = gap <= next_goal_ ? kFewestEpochsBetweenChecks : kMostEpochsBetweenChecks;
    return gap <= last_goal_ || passes_.active_rows() == 0 ||
           passes_.visits() >= checked_visits_ + due * problem_.rows();
  }

  // True if the tolerance is reached. `gap` is that of the last pass.
  bool check(double gap) {
    passes_.write_duals();
    Vector residuals = problem_.residuals(passes_.model());
    Bounds bounds = best_case(problem_, loss_, passes_.model(), residuals, iterate_.duals);
    // The deadline takes only a proven gap for progress.
    if (bounds.within(tol_) || deadline_.awaits_progress()) bounds = prove(residuals);
    problem_.design.team().note_violation(std::min(bounds.gap() / bounds.primal_objective, 1.0));
    if (bounds.within(tol_)) return true;
    next_goal_ = gap * kGapBetweenChecks;
    last_goal_ = gap * tol_ * bounds.dual_objective / bounds.gap();
    passes_.unshrink(residuals);
    momentum_.forget_gaps();
    checked_visits_ = passes_.visits();
    ++checks_;
    return false;
  }

  // Concludes the iterate if the proof holds.
  Bounds prove(const Vector& residuals) {
    passes_.write_model();
    const Certificate proof =
        certify(problem_, loss_, iterate_.model, problem_.copy_of(residuals), iterate_.duals, tol_);
    deadline_.note_gap(proof.bounds.gap());
    if (proof.bounds.within(tol_)) conclude(problem_, proof, tol_, Status::optimal, iterate_);
    return proof.bounds;
  }

  const Problem& problem_;
  const Loss& loss_;
  double tol_;
  Deadline& deadline_;
  Iterate& iterate_;
  DualPasses passes_;
  Momentum momentum_;

  // Gaps of a pass: for the next check, and for the one that should be the last.
  double next_goal_ = 0;
  double last_goal_ = 0;
  Index checks_ = 0;
  Index checked_visits_ = 0;

  Index next_adaptation_ = 2;  // in passes
  double adapted_gap_ = kInfinity;

  Index next_review_ = kFirstReview;
  double best_gap_ = kInfinity;
  double reviewed_gap_ = kInfinity;
  double reviewed_load_ = kInfinity;
};

}  // namespace

bool solve_by_coordinate_descent(const Problem& problem, const Loss& loss, double tol,
                                 Index most_epochs, Deadline& deadline, Iterate& iterate) {
  return problem.stiffness() > 0 &&
         CoordinateDescent(problem, loss, tol, deadline, iterate).solve(most_epochs);
}

}  // namespace widemargin::linear
