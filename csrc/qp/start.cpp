#include "qp/start.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/passes.h"
#include "base/random.h"
#include "base/selection.h"

namespace widemargin::qp {
namespace {

// A value left a rounding error from a bound would count as free, and would pin the intercept.
constexpr double kSnap = 1e-11;
// A start whose sum is this many times too large is dropped, as its rounding would spoil the sum.
constexpr double kMostExcess = 1e5;

bool is_near(double value, double bound) {
  return std::abs(value - bound) < kSnap * std::abs(bound);  // false for an infinite bound
}

// Moves a free variable by `missing`, if it stays free.
bool take_all(Variable& v, double missing) {
  if (!(v.value > v.low && v.value < v.high) || v.value == 0) return false;
  const double toward = missing > 0 ? (v.value < 0 ? 0 : v.high) : (v.value > 0 ? 0 : v.low);
  const double moved = v.value + missing;
  if (!(missing > 0 ? moved < toward : moved > toward)) return false;
  v.value = moved;
  return true;
}

// Takes an even spread of the group to its bounds, on all threads. Returns a few more variables,
// which have room for what is still missing.
Array<Index> fill_most(Problem& problem, int group, CompensatedSum& missing, Team& team) {
  Array<Variable>& variables = problem.variables;
  // A sample's two variables are taken together, so that they cancel and the start is w = 0.
  const auto turn = [&](Index p) { return evenly_spread(problem.two_per_sample ? p / 2 : p); };
  const double Variable::* const bound = missing.value() > 0 ? &Variable::high : &Variable::low;
  const auto room = [&](Index p) {
    return choose(variables[p].group == group, variables[p].*bound - variables[p].value, 0);
  };
  Selection chosen = select_cheapest(std::ssize(variables), turn, room, missing, team);
  for_each_index(std::ssize(variables), team, [&](Index p) {
    variables[p].value = choose(chosen.is_whole[p] != 0, variables[p].*bound, variables[p].value);
  });
  return std::move(chosen.border);
}

}  // namespace

void absorb(double& value, double limit, double sum, CompensatedSum& missing) {
  const double room = limit - value;
  const double wanted = missing.value();
  if (room == 0 || (room > 0) != (wanted > 0)) return;
  const double rounding =
      kSnap * (sum != 0 ? std::min(std::abs(room), std::abs(sum)) : std::abs(room));
  if (std::abs(wanted) < rounding) return;
  const double spare = std::abs(room) - std::abs(wanted);
  value = spare < rounding ? limit : value + wanted;
  if (spare < -rounding) {
    missing -= room;
  } else {
    missing = CompensatedSum();
  }
}

void make_feasible(Problem& problem, int group, double wanted, Team& team) {
  Array<Variable>& variables = problem.variables;
  const auto list_members = [&](bool with_zeros) {
    return indices_where(std::ssize(variables), team, [&](Index p) {
      return ((variables[p].group == group ? 1 : 0) &
              (with_zeros || variables[p].value != 0 ? 1 : 0)) != 0;
    });
  };
  Array<Index> members = list_members(false);
  auto missing = sum_over<CompensatedSum>(std::ssize(members), team, [&](Index k) {
    Variable& v = variables[members[k]];
    v.value = std::clamp(v.value, v.low, v.high);
    v.value = choose(is_near(v.value, v.low), v.low, v.value);
    v.value = choose(is_near(v.value, v.high), v.high, v.value);
    return -v.value;
  });
  if (wanted != 0 && std::abs(missing.value()) > kMostExcess * std::abs(wanted)) {
    for_each_index(std::ssize(members), team, [&](Index k) { variables[members[k]].value = 0; });
    missing = CompensatedSum();
  }
  missing += wanted;
  // In random order, as data is often sorted, and a start from one corner of it is a poor one.
  const auto until_feasible = [&](const auto& change) {
    Random random;
    for (Index left = std::ssize(members); left > 0 && missing.value() != 0; --left) {
      team.check_now_and_then(left);
      std::swap(members[left - 1], members[random.below(left)]);
      change(variables[members[left - 1]]);
    }
  };
  // Free variables go first, so that a rounding error frees no other.
  until_feasible([&](Variable& v) {
    if (take_all(v, missing.value())) missing = CompensatedSum();
  });
  until_feasible([&](Variable& v) { absorb(v.value, 0, wanted, missing); });
  if (missing.value() == 0) return;
  // A sum of zero can only lack a rounding error by now. All are tried, as absorb() gives that only
  // to a box that is small beside it.
  members = wanted != 0 ? fill_most(problem, group, missing, team) : list_members(true);
  until_feasible(
      [&](Variable& v) { absorb(v.value, missing.value() > 0 ? v.high : v.low, wanted, missing); });
}

}  // namespace widemargin::qp
