#include "qp/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "qp/recheck.h"
#include "qp/separation.h"

namespace widemargin::qp {
namespace {

constexpr Index kSampledRows = 32;
constexpr double kLeastRelativeMargin = 1e-10;

// The sum over variables of f(b) - min f, where f(b) = (gradient - level) b + epsilon |b| on the
// box. An infinite end counts as the largest |b|: the least C with the same optimum.
double duality_gap(const State& state, const std::array<double, kMostGroups>& level) {
  double largest = 0;
  state.for_each_nonzero(state.size(),
                         [&](Index p) { largest = std::max(largest, std::abs(state[p].value)); });
  double gap = 0;
  for (const Index p : state.beyond({level, level}, state.size())) {
    const Variable& v = state[p];
    const double slope = state.gradient()[p] - level[v.group];
    const auto f = [&](double b) {
      b = std::isinf(b) ? std::copysign(largest, b) : b;
      return slope * b + state.epsilon() * std::abs(b);
    };
    gap += f(v.value) - std::min({0.0, f(v.low), f(v.high)});
  }
  return gap;
}

// A sum drifts by the rounding of the largest values that it has held, and twins may hold far more
// than their difference. Where the data was shifted, the shift would magnify that drift, so one
// variable takes it up: a free one if possible. residual_noise has allowed for the change.
Expansion balanced_expansion(const State& state) {
  constexpr double kHarmless = 1e-10;  // KernelModel takes a sum within 1e-9 for zero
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
  return difference(expansion, {{state[taker].sample}, {sum}});
}

std::vector<double> trusted_sums(const Run& run, const Expansion& expansion, double tolerance) {
  const State& state = run.state;
  std::vector<double> sums(expansion.size(), std::nan(""));
  if (!run.gradient_known) return sums;
  double least = kInfinity;
  state.for_each_nonzero(state.size(), [&](Index p) { least = std::min(least, state[p].doubt); });
  Index t = 0;
  state.for_each_nonzero(state.size(), [&](Index p) {
    const Variable& v = state[p];
    while (t < expansion.size() && expansion.samples[t] < v.sample) ++t;
    const bool listed = t < expansion.size() && expansion.samples[t] == v.sample;
    if (listed && v.doubt <= std::max(least, tolerance / 16))
      sums[t] = state.gradient()[p] + v.target;
  });
  return sums;
}

// The part of a solution that needs the gradients of the first `known` variables only.
Solution outline(const Run& run, Status status, Index known) {
  const State& state = run.state;
  const GroupExtremes extremes = state.extremes(known);
  Solution solution;
  if (run.source.traits().relies_on_zero_sum) {
    solution.expansion = balanced_expansion(state);
    solution.sums = trusted_sums(run, solution.expansion, state.tolerance(extremes));
  } else {
    solution.expansion = state.expansion(state.size());
  }
  for (int g = 0; g < state.groups(); ++g) {
    solution.level[g] = status == Status::optimal ? extremes[g].level() : extremes[g].centre;
  }
  solution.floor = solution.level[0];
  solution.counters = run.counters;
  solution.report.status = status;
  solution.report.steps = run.steps;
  solution.report.kkt_violation = extremes.violation();
  solution.report.kernel_scale = std::pow(state.worst_rounding().magnitude, 2);
  if (state.is_relative()) {
    solution.margin = (solution.level[0] - solution.level[1]) / 2;
    if (status != Status::optimal) {
      // Any scale gives the same predictions; this one keeps decision values clear of rounding.
      const double least = kLeastRelativeMargin * state.weight() * solution.report.kernel_scale;
      solution.margin = std::max({solution.margin, least, extremes.violation()});
    }
    if (solution.margin == 0) solution.margin = 1;
  }
  return solution;
}

}  // namespace

Solution summarise(const Run& run, Status status) {
  const State& state = run.state;
  Solution solution = outline(run, status, state.size());
  Report& report = solution.report;
  report.squared_norm = state.curvature(state.size());
  report.dual_objective = state.gain(state.size()) - report.squared_norm / 2;
  report.duality_gap = duality_gap(state, solution.level);
  report.primal_objective = report.dual_objective + report.duality_gap;
  if (status == Status::unbounded) report.norm_bound = norm_bound(run, state.size());
  if (status == Status::optimal) {
    const GroupExtremes extremes = state.extremes(state.size());
    // Whatever the descent's aim leaves of the tolerance covers the rounding of a prediction.
    constexpr double kGuardShare = 1e-3;
    const double guard = std::max(kGuardShare * state.tolerance(extremes),
                                  64 * kRoundoff<double> * std::abs(solution.level[0]));
    solution.floor = std::min(solution.level[0], extremes[0].least_raise) - guard;
  }
  return solution;
}

Solution summarise_unfinished(Run& run) {
  State& state = run.state;
  const Index count = std::min(kSampledRows, state.size());
  std::vector<Swap> swaps(count);
  for (Index k = 0; k < count; ++k) swaps[k] = {k, k * state.size() / count};
  state.swap(swaps);
  std::vector<Index> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  recompute(run, positions);
  Solution solution = outline(run, Status::max_time, count);
  Report& report = solution.report;
  report.kkt_violation = report.squared_norm = report.duality_gap = std::nan("");
  report.primal_objective = report.dual_objective = std::nan("");
  return solution;
}

}  // namespace widemargin::qp
