#include "qp/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "qp/recheck.h"
#include "qp/stopping.h"

namespace widemargin::qp {
namespace {

constexpr Index kSampledRows = 32;
constexpr double kLeastRelativeMargin = 1e-10;

// The sum over variables of f(b) - min f, where f(b) = (gradient - multiplier) b + epsilon |b| on
// the box. An infinite end counts as the largest |b|: the least C with the same optimum.
double duality_gap(const State& state, const std::array<double, kMostGroups>& multiplier,
                   Team& team) {
  const double largest = state.largest_value();
  const Array<Index> wrong = state.beyond({multiplier, multiplier}, state.size());
  return sum_over(std::ssize(wrong), team, [&](Index k) {
    const Variable& v = state[wrong[k]];
    const double slope = state.gradient()[wrong[k]] - multiplier[v.group];
    const auto f = [&](double b) {
      b = std::isinf(b) ? std::copysign(largest, b) : b;
      return slope * b + state.epsilon() * std::abs(b);
    };
    return f(v.value) - std::min({0.0, f(v.low), f(v.high)});
  });
}

// Rounding moves the sum of b off zero, the more so where a sample's two variables nearly cancel.
// A shift of the data would magnify that drift, so one variable takes it up: a free one if
// possible. residual_error has allowed for the change.
Expansion balanced_expansion(const State& state, Team& team) {
  constexpr double kHarmless = 1e-10;  // relative to |b|_1
  Expansion expansion = state.expansion(state.size());
  double sum = 0;
  double size = 0;
  for (const double weight : expansion.weights) {
    sum += weight;
    size += std::abs(weight);
  }
  if (!(std::abs(sum) > kHarmless * size)) return expansion;
  Index taker = 0;
  int best = -1;
  state.for_each_nonzero(state.size(), [&](Index p) {
    const Variable& v = state[p];
    const double moved = v.value - sum;
    const bool fits =
        moved >= floor_of(v, state.epsilon()) && moved <= ceiling_of(v, state.epsilon());
    const int fitness = (fits ? 2 : 0) + (state.is_free(p) ? 1 : 0);
    if (fitness > best) taker = p;
    best = std::max(best, fitness);
  });
  return difference(expansion, {{state[taker].sample}, {sum}}, team);
}

// The part of a solution that needs only the extremes of the gradients that are known.
Solution outline(const Workspace& work, Status status, const GroupExtremes& extremes) {
  const State& state = work.state;
  Solution solution;
  const bool shifted = work.source.traits().relies_on_zero_sum;
  solution.expansion =
      shifted ? balanced_expansion(state, work.team) : state.expansion(state.size());
  for (int g = 0; g < state.groups(); ++g) {
    solution.multiplier[g] =
        status == Status::optimal ? extremes[g].multiplier() : extremes[g].centre;
  }
  solution.safe_multiplier = solution.multiplier[0];
  solution.counters = work.counters;
  solution.report.status = status;
  solution.report.steps = work.steps;
  solution.report.kkt_violation = extremes.violation();
  solution.report.kernel_scale = squared(state.worst_rounding().norm);
  if (state.is_relative()) {
    solution.margin = (solution.multiplier[0] - solution.multiplier[1]) / 2;
    if (status != Status::optimal) {
      // Any scale gives the same predictions; this one keeps decision values clear of rounding.
      const double least = kLeastRelativeMargin * state.l1_norm() * solution.report.kernel_scale;
      solution.margin = std::max({solution.margin, least, extremes.violation()});
    }
    if (solution.margin == 0) solution.margin = 1;
  }
  return solution;
}

// Puts an even spread of the variables first, with true gradients, and returns how many they are.
Index recompute_some(Workspace& work) {
  State& state = work.state;
  const Index count = std::min(kSampledRows, state.size());
  for (Index k = 0; k < count; ++k) state.exchange(k, k * state.size() / count);
  std::vector<Index> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  recompute(work, positions);
  return count;
}

}  // namespace

Solution summarise(const Workspace& work, Status status) {
  const State& state = work.state;
  const GroupExtremes extremes = state.extremes(state.size());
  Solution solution = outline(work, status, extremes);
  Report& report = solution.report;
  if (work.options.wants_objectives) {
    report.squared_norm = state.quadratic_term(state.size());
    report.dual_objective = state.linear_term(state.size()) - report.squared_norm / 2;
    report.duality_gap = duality_gap(state, solution.multiplier, work.team);
    report.primal_objective = report.dual_objective + report.duality_gap;
  }
  if (status == Status::unbounded) report.norm_bound = norm_bound(state, state.size());
  if (status == Status::optimal) {
    // Whatever the descent's aim leaves of the tolerance covers the rounding of a prediction.
    constexpr double kGuardFraction = 1e-3;
    const double guard = std::max(kGuardFraction * state.tolerance(extremes),
                                  64 * kRoundoff<double> * std::abs(solution.multiplier[0]));
    solution.safe_multiplier = std::min(solution.multiplier[0], extremes[0].least_raise) - guard;
  }
  return solution;
}

Solution summarise_unfinished(Workspace& work) {
  const Index active = work.stale.back().range.begin;
  const Index known = active > 0 ? active : recompute_some(work);
  Solution solution = outline(work, Status::max_time, work.state.extremes(known));
  Report& report = solution.report;
  report.kkt_violation = report.squared_norm = report.duality_gap = std::nan("");
  report.primal_objective = report.dual_objective = std::nan("");
  return solution;
}

}  // namespace widemargin::qp
