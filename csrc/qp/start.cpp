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

}  // namespace

void absorb(double& value, double limit, long double& missing) {
  const double room = limit - value;
  if (room == 0 || (room > 0) != (missing > 0)) return;
  const auto fraction = static_cast<double>(missing / room);
  if (fraction < kSnap) return;
  const double moved = fraction > 1 - kSnap ? limit : static_cast<double>(value + missing);
  missing = fraction > 1 + kSnap ? missing - room : 0;
  value = moved;
}

void make_feasible(Problem& problem, int group, double wanted) {
  long double missing = wanted;
  for (Variable& v : problem.variables) {
    if (int{v.group} != group || v.value == 0) continue;
    v.value = std::clamp(v.value, v.low, v.high);
    if (is_near(v.value, v.low)) v.value = v.low;
    if (is_near(v.value, v.high)) v.value = v.high;
    missing -= v.value;
  }
  if (missing == 0) return;
  // Data is often sorted, and a start from one corner of it is a poor one.
  std::vector<Variable*> members;
  for (Variable& v : problem.variables) {
    if (int{v.group} == group) members.push_back(&v);
  }
  Random().shuffle(std::span(members));
  // Free variables go first, so that a rounding error frees no other.
  for (Variable* v : members) {
    if (missing != 0 && v->value > v->low && v->value < v->high && v->value != 0) {
      const double toward =
          missing > 0 ? (v->value < 0 ? 0 : v->high) : (v->value > 0 ? 0 : v->low);
      const auto moved = static_cast<double>(v->value + missing);
      if (missing > 0 ? moved < toward : moved > toward) {
        v->value = moved;
        return;
      }
    }
  }
  for (Variable* v : members) {
    if (missing != 0) absorb(v->value, 0, missing);
  }
  for (Variable* v : members) {
    if (missing != 0) absorb(v->value, missing > 0 ? v->high : v->low, missing);
  }
}

}  // namespace widemargin::qp
