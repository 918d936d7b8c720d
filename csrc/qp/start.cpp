#include "qp/start.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/buffer.h"
#include "base/random.h"

namespace widemargin::qp {
namespace {

// A value left a rounding error from a bound would count as free, and would pin the intercept.
constexpr double kSnap = 1e-11;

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
  Buffer<Variable*> room(std::ssize(variables));
  std::span<Variable*> members;
  const auto list_members = [&](bool with_zeros) {
    Index count = 0;
    for (Index p = 0; p < std::ssize(variables); ++p) {
      team.check_now_and_then(p);
      Variable& v = variables[p];
      room[count] = &v;
      count += (int{v.group} == group ? 1 : 0) & (with_zeros || v.value != 0 ? 1 : 0);
    }
    members = std::span(room.data(), count);
  };
  CompensatedSum missing(wanted);
  list_members(false);
  for (Index k = 0; k < std::ssize(members); ++k) {
    team.check_now_and_then(k);
    Variable& v = *members[k];
    v.value = std::clamp(v.value, v.low, v.high);
    v.value = choose(is_near(v.value, v.low), v.low, v.value);
    v.value = choose(is_near(v.value, v.high), v.high, v.value);
    missing -= v.value;
  }
  if (missing.value() == 0) return;
  const auto until_feasible = [&](const auto& change) {
    for (Index k = 0; k < std::ssize(members) && missing.value() != 0; ++k) {
      team.check_now_and_then(k);
      change(*members[k]);
    }
  };
  // Data is often sorted, and a start from one corner of it is a poor one.
  Random().shuffle(members);
  // Free variables go first, so that a rounding error frees no other.
  until_feasible([&](Variable& v) {
    if (take_all(v, missing.value())) missing = CompensatedSum();
  });
  until_feasible([&](Variable& v) { absorb(v.value, 0, missing); });
  if (missing.value() == 0) return;
  list_members(true);
  Random().shuffle(members);
  until_feasible(
      [&](Variable& v) { absorb(v.value, missing.value() > 0 ? v.high : v.low, missing); });
}

}  // namespace widemargin::qp
