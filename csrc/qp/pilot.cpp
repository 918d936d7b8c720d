#include "qp/pilot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "qp/descent.h"
#include "qp/start.h"

namespace widemargin::qp {
namespace {

// The pilot takes one variable in this many, with boxes that much wider.
constexpr Index kStride = 8;
constexpr Index kLeastMoved = 500;  // variables off zero in the arbitrary start
constexpr double kPilotTolerance = 0.05;
// Free variables share one slope, which says nothing of their values.
constexpr double kMostFreeShare = 0.8;

double width(const Variable& v) { return v.high - v.low; }

long double group_sum(const State& state, int group) {
  long double sum = 0;
  state.for_each_nonzero(state.size(),
                         [&](Index p) { sum += state.group(p) == group ? state[p].value : 0; });
  return sum;
}

Problem sample_of(const State& state) {
  Problem problem;
  problem.groups = state.groups();
  problem.twins = state.has_twins();
  problem.tolerance = std::max(state.nominal_tolerance(), kPilotTolerance);
  problem.relative_to_margin = state.is_relative();
  std::array<Index, kMostGroups> seen{};
  std::array<double, kMostGroups> whole{};
  std::array<double, kMostGroups> taken{};
  for (Index p = 0; p < state.size(); ++p) {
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
    make_feasible(problem, group, static_cast<double>(group_sum(state, group)));
  }
  return problem;
}

struct Candidate {
  double slope;  // along its move from zero
  Index position;
  double room;
};

// Puts first the best candidates whose rooms add up to `sum`, in linear time.
void bring_forward(std::span<Candidate> candidates, double sum) {
  while (candidates.size() > 1) {
    const Index half = std::ssize(candidates) / 2;
    std::ranges::nth_element(candidates, candidates.begin() + half, {}, &Candidate::slope);
    double room = 0;
    for (const Candidate& candidate : candidates.first(half)) room += candidate.room;
    candidates = room < sum ? candidates.subspan(half) : candidates.first(half);
    if (room < sum) sum -= room;
  }
}

}  // namespace

template <class T>
Expansion solve_pilot(const Run& run) {
  const State& state = run.state;
  const bool forced = run.options.overrides.pilot;
  if (state.nonzeros() < kLeastMoved && !forced) return {};
  Run pilot{State(sample_of(state), run.source, run.team.isa()), run.source, run.options, run.team};
  descend<T>(pilot);
  const Expansion expansion = pilot.state.expansion(pilot.state.size());
  const GroupExtremes extremes = pilot.state.extremes(pilot.state.size());
  const auto free = static_cast<double>(extremes[0].free + extremes[1].free);
  const bool telling = free <= kMostFreeShare * static_cast<double>(expansion.size());
  return telling || forced ? expansion : Expansion{};
}

template Expansion solve_pilot<float>(const Run&);
template Expansion solve_pilot<double>(const Run&);

void follow_pilot(State& state) {
  for (int group = 0; group < state.groups(); ++group) {
    long double missing = group_sum(state, group);
    const double sign = missing > 0 ? 1 : -1;
    std::vector<Candidate> candidates;
    for (Index p = 0; p < state.size(); ++p) {
      if (state.group(p) != group) continue;
      const double slope = std::exchange(state.gradient()[p], -state[p].target);
      candidates.push_back({std::isnan(slope) ? 0 : sign * slope, p, width(state[p])});
    }
    bring_forward(candidates, static_cast<double>(sign * missing));
    for (const Candidate& candidate : candidates) {
      double value = 0;
      absorb(value, sign * candidate.room, missing);
      state.set_value(candidate.position, value);
    }
  }
}

}  // namespace widemargin::qp
