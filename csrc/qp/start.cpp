#include "qp/start.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"

namespace widemargin::qp {
namespace {

// A value left a rounding error from a bound would count as free, and would pin the intercept.
constexpr double kSnap = 1e-11;

bool is_near(double value, double bound) {
  return std::isfinite(bound) && std::abs(value - bound) <= kSnap * std::abs(bound);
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

}  // namespace

void absorb(double& value, double limit, CompensatedSum& missing) {
  const double room = limit - value;
  const double wanted = missing.value();
  if (room == 0 || (room > 0) != (wanted > 0)) return;
  const double fraction = wanted / room;
  if (fraction < kSnap) return;
  value = fraction > 1 - kSnap ? limit : value + wanted;
  if (fraction > 1 + kSnap) {
    missing -= room;
  } else {
    missing = CompensatedSum();
  }
}

void make_feasible(Problem& problem, int group, double wanted, Team& team) {
  std::vector<Variable>& variables = problem.variables;
  CompensatedSum missing(wanted);
  bool any_off_zero = false;
  for (Index p = 0; p < std::ssize(variables); ++p) {
    team.check_now_and_then(p);
    Variable& v = variables[p];
    if (int{v.group} != group || v.value == 0) continue;
    v.value = std::clamp(v.value, v.low, v.high);
    if (is_near(v.value, v.low)) v.value = v.low;
    if (is_near(v.value, v.high)) v.value = v.high;
    missing -= v.value;
    any_off_zero = true;
  }
  if (missing.value() == 0) return;
  std::vector<Variable*> members;
  members.reserve(variables.size());
  const auto list_members = [&](bool with_zeros) {
    members.clear();
    for (Index p = 0; p < std::ssize(variables); ++p) {
      team.check_now_and_then(p);
      Variable& v = variables[p];
      if (int{v.group} == group && (with_zeros || v.value != 0)) members.push_back(&v);
    }
    // Data is often sorted, and a start from one corner of it is a poor one.
    Random().shuffle(std::span(members));
  };
  const auto until_feasible = [&](const auto& change) {
    for (Index k = 0; k < std::ssize(members) && missing.value() != 0; ++k) {
      team.check_now_and_then(k);
      change(*members[k]);
    }
  };
  if (any_off_zero) {
    list_members(false);
    // Free variables go first, so that a rounding error frees no other.
    until_feasible([&](Variable& v) {
      if (take_all(v, missing.value())) missing = CompensatedSum();
    });
    until_feasible([&](Variable& v) { absorb(v.value, 0, missing); });
    if (missing.value() == 0) return;
  }
  list_members(true);
  until_feasible(
      [&](Variable& v) { absorb(v.value, missing.value() > 0 ? v.high : v.low, missing); });
}

}  // namespace widemargin::qp
