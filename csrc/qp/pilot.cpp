#include "qp/pilot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/random.h"
#include "base/selection.h"
#include "qp/descent.h"
#include "qp/start.h"
#include "qp/stopping.h"

namespace widemargin::qp {
namespace {

// The pilot takes about one variable in this many.
constexpr Index kStride = 8;
// With no sum to hold, boxes need not widen as much: narrower ones overfit less, in fewer steps.
constexpr double kWideningFromZero = 3;
constexpr Index kLeastMoved = 500;         // variables off zero in the arbitrary start
constexpr Index kLeastFromZero = 100'000;  // variables
// Of a variable at its bound, in targets. A start that dwarfs the solution would leave its rounding
// in the sum.
constexpr double kLargestReach = 1e4;
constexpr double kPilotTolerance = 0.05;
// Free variables share one slope, which says nothing of their values.
constexpr double kMostFreeFraction = 0.8;

double width(const Variable& v) { return v.high - v.low; }

bool pilot_pays(const Workspace& work, bool arbitrary_start) {
  if (arbitrary_start) return work.state.nonzeros() >= kLeastMoved;
  return work.state.size() >= kLeastFromZero && work.source.traits().is_remote;
}

bool may_leave_zero(const Workspace& work) {
  const State& state = work.state;
  const auto forbids = [&](Index p) {
    const double reach = width(state[p]) * squared(state.worst_rounding().norm);
    return state[p].value != 0 || !(reach <= kLargestReach * state.target_scale());
  };
  return state.groups() == 1 && count_where(state.size(), work.team, forbids) == 0;
}

// The width w at which chances of min(width / w, 1) add up to one in kStride. Each pass takes the
// excess of the widest boxes out of the last estimate.
template <class WidthOf>
double certain_width(Index count, const WidthOf& width_of, Team& team) {
  constexpr int kMostPasses = 8;
  double certain = kInfinity;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const double sum =
        sum_over(count, team, [&](Index k) { return std::min(width_of(k), certain); });
    const double next = sum / static_cast<double>(count) * kStride;
    if (!(next < certain / 2)) break;
    certain = next;
  }
  return certain;
}

// Adds about one in kStride of a group to `taken`, with boxes of `fraction` of its total width. A
// variable's chance is in proportion to its box, as one wide box counts for many narrow ones.
void sample_group(const State& state, int group, double fraction, Array<Variable>& taken,
                  Team& team) {
  const Array<Index> members =
      indices_where(state.size(), team, [&](Index p) { return state.group(p) == group; });
  const Index count = std::ssize(members);
  const auto width_of = [&](Index k) { return width(state[members[k]]); };
  const double certain = certain_width(count, width_of, team);
  const Array<Index> chosen =
      indices_where(count, team, [&](Index k) { return evenly_spread(k) * certain < width_of(k); });
  // A box over its chance stands for those that were passed over; then the total is made exact.
  const auto stands_for = [&](Index t) { return std::max(width_of(chosen[t]), certain); };
  const double scale =
      fraction * sum_over(count, team, width_of) / sum_over(std::ssize(chosen), team, stands_for);
  const Index before = std::ssize(taken);
  taken.resize(before + chosen.size());
  for_each_index(std::ssize(chosen), team, [&](Index t) {
    Variable v = state[members[chosen[t]]];
    const double own = width(v);
    v.value = 0;
    v.low = v.low / own * stands_for(t) * scale;
    v.high = v.high / own * stands_for(t) * scale;
    taken[before + t] = v;
  });
}

Problem sample_of(const State& state, Team& team) {
  Problem problem;
  problem.groups = state.groups();
  problem.epsilon = state.epsilon();
  problem.two_per_sample = state.has_two_per_sample();
  problem.tolerance = std::max(state.nominal_tolerance(), kPilotTolerance);
  problem.relative_to_margin = state.is_relative();
  const double fraction = state.nonzeros() == 0 ? kWideningFromZero / kStride : 1;
  for (int group = 0; group < state.groups(); ++group)
    sample_group(state, group, fraction, problem.variables, team);
  if (state.groups() > 1) std::ranges::sort(problem.variables, {}, &Variable::id);
  for (int group = 0; group < state.groups(); ++group) {
    make_feasible(problem, group, state.sum(group).value(), team);
  }
  return problem;
}

// Where a variable would end if its gradient stayed as it is.
double bound_for(const State& state, Index p, double multiplier) {
  const double excess = state.gradient()[p] - multiplier;
  return excess < -state.epsilon() ? state[p].high : excess > state.epsilon() ? state[p].low : 0;
}

// Adds `missing`, which must be within reach, to a group's sum, by the moves that the gradient says
// cost least. All but one of the variables that move end at a bound or at zero.
void shift_sum(State& state, int group, CompensatedSum missing, Team& team) {
  const double sum = missing.value();
  const auto limit_of = [&](Index p) {
    return sum > 0 ? ceiling_of(state[p], state.epsilon()) : floor_of(state[p], state.epsilon());
  };
  const Selection moves = select_cheapest(
      state.size(), [&](Index p) { return sum > 0 ? state.raise_slope(p) : -state.lower_slope(p); },
      [&](Index p) { return choose(state.group(p) == group, limit_of(p) - state[p].value, 0); },
      missing, team);
  state.set_all_values(
      [&](Index p) { return choose(moves.is_whole[p] != 0, limit_of(p), state[p].value); });
  for (const Index p : moves.border) {
    double value = state[p].value;
    absorb(value, limit_of(p), sum, missing);
    state.set_value(p, value);
  }
}

}  // namespace

bool wants_pilot(const Workspace& work, bool arbitrary_start) {
  if (!work.options.overrides.pilot && !pilot_pays(work, arbitrary_start)) return false;
  // A pilot's start is far worse than w = 0 until some rounds have mended it, and a limit may end
  // the solve before they have. NuSVR starts at w = 0 too, as a sample's two variables cancel.
  const bool is_limited = work.options.max_steps >= 0 || std::isfinite(work.team.max_seconds());
  if (is_limited && (!arbitrary_start || work.state.has_two_per_sample())) return false;
  return arbitrary_start || may_leave_zero(work);
}

template <class T>
Pilot solve_pilot(const Workspace& work) {
  if (is_past_grace(work.team)) return {};
  const bool from_zero = work.state.nonzeros() == 0;
  Problem sample = sample_of(work.state, work.team);
  if (sample.variables.empty()) return {};  // the widths overflow or underflow
  Workspace pilot{State(std::move(sample), work.source, work.team), work.source, work.options,
                  work.team};
  pilot.wants_pilot = pilot_pays(pilot, !from_zero);
  pilot.precision = kPrecisionOf<T>;
  if (descend<T>(pilot) != Status::optimal && from_zero) return {};
  Expansion expansion = pilot.state.expansion(pilot.state.size());
  const GroupExtremes extremes = pilot.state.extremes(pilot.state.size());
  const auto free = static_cast<double>(extremes[0].free + extremes[1].free);
  const bool telling = free <= kMostFreeFraction * static_cast<double>(expansion.size());
  if (!telling && !work.options.overrides.pilot) return {};
  return {std::move(expansion), extremes[0].centre};
}

template Pilot solve_pilot<float>(const Workspace&);
template Pilot solve_pilot<double>(const Workspace&);

void follow_pilot(State& state, double multiplier, Team& team) {
  const bool from_zero = state.nonzeros() == 0;
  std::array<CompensatedSum, kMostGroups> sums;
  for (int group = 0; group < state.groups(); ++group) sums[group] = state.sum(group);
  state.set_all_values([&](Index p) { return from_zero ? bound_for(state, p, multiplier) : 0; });
  for (int group = 0; group < state.groups(); ++group) {
    sums[group] -= state.sum(group);
    shift_sum(state, group, sums[group], team);
  }
  state.clear_gradient();
}

}  // namespace widemargin::qp
