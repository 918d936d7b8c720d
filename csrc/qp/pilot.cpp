#include "qp/pilot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "qp/descent.h"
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
  for (Index p = 0; p < state.size(); ++p) {
    const double reach = width(state[p]) * squared(state.worst_rounding().norm);
    if (state[p].value != 0 || !(reach <= kLargestReach * state.target_scale())) return false;
  }
  return state.groups() == 1;
}

Problem sample_of(const State& state, Team& team) {
  Problem problem;
  problem.groups = state.groups();
  problem.epsilon = state.epsilon();
  problem.two_per_sample = state.has_two_per_sample();
  problem.tolerance = std::max(state.nominal_tolerance(), kPilotTolerance);
  problem.relative_to_margin = state.is_relative();
  std::array<Index, kMostGroups> seen{};
  std::array<double, kMostGroups> whole{};
  std::array<double, kMostGroups> taken{};
  for (Index p = 0; p < state.size(); ++p) {
    team.check_now_and_then(p);
    const Variable& v = state[p];
    whole[v.group] += width(v);
    if (seen[v.group]++ % kStride != 0) continue;
    taken[v.group] += width(v);
    problem.variables.push_back(v);
  }
  const bool from_zero = state.nonzeros() == 0;
  for (Variable& v : problem.variables) {
    v.value = 0;
    for (double* end : {&v.low, &v.high})
      *end = from_zero ? *end * kWideningFromZero : *end / taken[v.group] * whole[v.group];
  }
  for (int group = 0; group < state.groups(); ++group) {
    make_feasible(problem, group, state.sum(group).value(), team);
  }
  return problem;
}

struct Entrant {
  double slope;  // along its move
  Index position;
  double room;
};

// Puts first the best entrants whose rooms add up to `sum`, in linear time.
void bring_forward(std::span<Entrant> entrants, double sum, Team& team) {
  while (entrants.size() > 1) {
    team.check();
    const Index half = std::ssize(entrants) / 2;
    std::ranges::nth_element(entrants, entrants.begin() + half, {}, &Entrant::slope);
    double room = 0;
    for (const Entrant& entrant : entrants.first(half)) room += entrant.room;
    entrants = room < sum ? entrants.subspan(half) : entrants.first(half);
    if (room < sum) sum -= room;
  }
}

// Where a variable would end if its gradient stayed as it is.
double bound_for(const State& state, Index p, double multiplier) {
  const double excess = state.gradient()[p] - multiplier;
  return excess < -state.epsilon() ? state[p].high : excess > state.epsilon() ? state[p].low : 0;
}

// Adds `missing` to the group's sum, through the variables whose moves cost least.
void shift_sum(State& state, int group, CompensatedSum missing, Team& team) {
  const bool rising = missing.value() > 0;
  const auto limit_of = [&](Index p) {
    return rising ? ceiling_of(state[p], state.epsilon()) : floor_of(state[p], state.epsilon());
  };
  std::vector<Entrant> entrants;
  entrants.reserve(state.size());
  for (Index p = 0; p < state.size(); ++p) {
    team.check_now_and_then(p);
    if (state.group(p) != group || limit_of(p) == state[p].value) continue;
    const double slope = rising ? state.raise_slope(p) : -state.lower_slope(p);
    entrants.push_back({std::isnan(slope) ? 0 : slope, p, std::abs(limit_of(p) - state[p].value)});
  }
  bring_forward(entrants, std::abs(missing.value()), team);
  for (Index k = 0; k < std::ssize(entrants) && missing.value() != 0; ++k) {
    team.check_now_and_then(k);
    const Index p = entrants[k].position;
    double value = state[p].value;
    absorb(value, limit_of(p), missing);
    state.set_value(p, value);
  }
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
  for (int group = 0; group < state.groups(); ++group) {
    CompensatedSum missing = state.sum(group);
    for (Index p = 0; p < state.size(); ++p) {
      team.check_now_and_then(p);
      if (state.group(p) != group) continue;
      const double value = from_zero ? bound_for(state, p, multiplier) : 0;
      state.set_value(p, value);
      missing -= value;
    }
    shift_sum(state, group, missing, team);
  }
  for (Index p = 0; p < state.size(); ++p) state.gradient()[p] = -state[p].target;
}

}  // namespace widemargin::qp
