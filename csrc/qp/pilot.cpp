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
constexpr Index kLeastMoved = 500;  // variables off zero in the arbitrary start
constexpr double kPilotTolerance = 0.05;
// Free variables share one slope, which says nothing of their values.
constexpr double kMostFreeFraction = 0.8;

double width(const Variable& v) { return v.high - v.low; }

Problem sample_of(const State& state, Team& team) {
  Problem problem;
  problem.groups = state.groups();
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
  for (Variable& v : problem.variables) {
    v.value = 0;
    v.low = v.low / taken[v.group] * whole[v.group];
    v.high = v.high / taken[v.group] * whole[v.group];
  }
  for (int group = 0; group < state.groups(); ++group) {
    make_feasible(problem, group, state.sum(group).value(), team);
  }
  return problem;
}

struct Entrant {
  double slope;  // along its move from zero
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

}  // namespace

template <class T>
Expansion solve_pilot(const Workspace& work) {
  const State& state = work.state;
  const bool forced = work.options.overrides.pilot;
  if ((state.nonzeros() < kLeastMoved && !forced) || is_past_grace(work.team)) return {};
  Workspace pilot{State(sample_of(state, work.team), work.source, work.team), work.source,
                  work.options, work.team};
  pilot.precision = kPrecisionOf<T>;
  descend<T>(pilot);
  const Expansion expansion = pilot.state.expansion(pilot.state.size());
  const GroupExtremes extremes = pilot.state.extremes(pilot.state.size());
  const auto free = static_cast<double>(extremes[0].free + extremes[1].free);
  const bool telling = free <= kMostFreeFraction * static_cast<double>(expansion.size());
  return telling || forced ? expansion : Expansion{};
}

template Expansion solve_pilot<float>(const Workspace&);
template Expansion solve_pilot<double>(const Workspace&);

void follow_pilot(State& state, Team& team) {
  for (int group = 0; group < state.groups(); ++group) {
    CompensatedSum missing = state.sum(group);
    const double sign = missing.value() > 0 ? 1 : -1;
    std::vector<Entrant> entrants;
    entrants.reserve(state.size());
    for (Index p = 0; p < state.size(); ++p) {
      team.check_now_and_then(p);
      if (state.group(p) != group) continue;
      const double slope = std::exchange(state.gradient()[p], -state[p].target);
      entrants.push_back({std::isnan(slope) ? 0 : sign * slope, p, width(state[p])});
    }
    bring_forward(entrants, sign * missing.value(), team);
    for (Index k = 0; k < std::ssize(entrants); ++k) {
      team.check_now_and_then(k);
      const Entrant& entrant = entrants[k];
      double value = 0;
      absorb(value, sign * entrant.room, missing);
      state.set_value(entrant.position, value);
    }
  }
}

}  // namespace widemargin::qp
