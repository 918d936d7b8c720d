#include "qp/progress.h"

#include <algorithm>
#include <cmath>

namespace widemargin::qp {
namespace {

// Of the variables on the wrong side of their multiplier, about this fraction will move.
constexpr double kMovingFraction = 0.7;
// Each free variable moves about this often while the violation falls by a factor e.
constexpr double kMovesPerFold = 1.5;
// Of the variables off zero, about this fraction has changed when a shrunk range is restored.
constexpr double kChangedFraction = 0.2;
constexpr double kMostFraction = 0.99;

}  // namespace

ProgressMeter::~ProgressMeter() {
  if (is_shown()) team_->note_thousandths_done(-thousandths_);
}

// Work done fills its fraction of the bar's remainder, so a new forecast changes the bar's speed
// and never makes it jump.
void ProgressMeter::note_values(double values) {
  if (!is_shown()) return;
  left_ = std::max(left_ - values, values);
  fraction_ += (kMostFraction - fraction_) * values / (values + left_);
  const auto thousandths = static_cast<Index>(1000 * fraction_);
  team_->note_thousandths_done(thousandths - thousandths_);
  thousandths_ = thousandths;
}

double values_left(const State& state, Index active, const GroupExtremes& extremes) {
  const std::array<double, kMostGroups> centres{extremes[0].centre, extremes[1].centre};
  const Index free = extremes[0].free + extremes[1].free;
  Index wrong = -free;
  for (int g = 0; g < state.groups(); ++g)
    wrong += state.count_beyond(g, {centres, centres}, active);
  constexpr double kMostFolds = 10;  // the tolerance may be zero for now, or the violation NaN
  const double ratio = extremes.violation() / state.tolerance(extremes);
  const double folds = std::fmin(std::log(std::fmax(ratio, 1)), kMostFolds);
  const double moves = kMovingFraction * static_cast<double>(std::max<Index>(wrong, 0)) +
                       kMovesPerFold * folds * static_cast<double>(free);
  return moves * static_cast<double>(active) +
         kChangedFraction * static_cast<double>(state.nonzeros() * (state.size() - active));
}

}  // namespace widemargin::qp
