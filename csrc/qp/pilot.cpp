#include "qp/pilot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "qp/descent.h"
#include "qp/shift.h"
#include "qp/start.h"
#include "qp/stopping.h"

namespace widemargin::qp {
namespace {

// The pilot takes one variable in this many, with boxes that much wider.
constexpr Index kStride = 8;
// With no sum to hold, narrower boxes will do: they overfit less, and take fewer steps.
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

bool pays_from_zero(const Workspace& work) {
  return work.state.size() >= kLeastFromZero && work.source.traits().is_remote;
}

// A pilot's start is far worse than zero until some rounds have mended it, and a limit may end the
// solve before they have.
bool may_leave_zero(const Workspace& work) {
  const State& state = work.state;
  if (work.options.max_steps >= 0 || std::isfinite(work.team.max_seconds())) return false;
  const auto forbids = [&](Index p) {
    const double reach = width(state[p]) * squared(state.worst_rounding().norm);
    return state[p].value != 0 || !(reach <= kLargestReach * state.target_scale());
  };
  return state.groups() == 1 && count_where(state.size(), work.team, forbids) == 0;
}

Problem sample_of(const State& state, Team& team) {
  Problem problem;
  problem.groups = state.groups();
  problem.epsilon = state.epsilon();
  problem.two_per_sample = state.has_two_per_sample();
  problem.tolerance = std::max(state.nominal_tolerance(), kPilotTolerance);
  problem.relative_to_margin = state.is_relative();
  const bool from_zero = state.nonzeros() == 0;
  std::vector<Index> taken;
  std::array<double, kMostGroups> widening{};
  for (int group = 0; group < state.groups(); ++group) {
    const Array<Index> members =
        indices_where(state.size(), team, [&](Index p) { return state.group(p) == group; });
    const auto total_width = [&](Index stride) {
      return sum_over(ceil_div(std::ssize(members), stride), team,
                      [&](Index k) { return width(state[members[k * stride]]); });
    };
    widening[group] = from_zero ? kWideningFromZero : total_width(1) / total_width(kStride);
    for (Index k = 0; k < std::ssize(members); k += kStride) taken.push_back(members[k]);
  }
  if (state.groups() > 1) std::ranges::sort(taken);
  problem.variables = array_of(std::ssize(taken), team, [&](Index k) {
    Variable v = state[taken[k]];
    v.value = 0;
    v.low *= widening[v.group];
    v.high *= widening[v.group];
    return v;
  });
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

}  // namespace

bool wants_pilot(const Workspace& work, bool arbitrary_start) {
  const State& state = work.state;
  const bool forced = work.options.overrides.pilot;
  if (arbitrary_start) return forced || state.nonzeros() >= kLeastMoved;
  return (forced || pays_from_zero(work)) && may_leave_zero(work);
}

template <class T>
Pilot solve_pilot(const Workspace& work) {
  if (is_past_grace(work.team)) return {};
  const bool from_zero = work.state.nonzeros() == 0;
  Workspace pilot{State(sample_of(work.state, work.team), work.source, work.team), work.source,
                  work.options, work.team};
  pilot.wants_pilot = from_zero && pays_from_zero(pilot);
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
    sums[group] += -state.sum(group);
    shift_sum(state, group, sums[group], team);
  }
  state.clear_gradient();
}

}  // namespace widemargin::qp
