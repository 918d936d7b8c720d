#include "qp/newton.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/math.h"
#include "qp/problem.h"

namespace widemargin::qp {
namespace {

// A factor this large takes 20 MB.
constexpr Index kMostVariables = 1600;
constexpr Index kExtraColumns = 1 + kMostGroups;

// A Hessian that needs a larger ridge than this is indefinite, not merely rounded.
constexpr double kLargestRidge = 1e-3;
// The ridge is this many roundoffs times the root of the Hessian's size, which is about the norm of
// a matrix of random roundings.
constexpr double kRidge = 4;

void remove_component(std::vector<double>& x, const std::vector<double>& along) {
  const Index count = std::ssize(x);
  const double fraction = dot(x, along) / dot(along, along);
  for (Index a = 0; a < count; ++a) x[a] -= fraction * along[a];
}

}  // namespace

double NewtonStep::cycles(Index count) {
  const auto m = static_cast<double>(count);
  return count < 2 || count > kMostVariables ? kInfinity : m * m * (m / 14 + 20) + 5000;
}

template <class T>
bool NewtonStep::step(std::span<FreeVariable> variables, std::span<const T* const> rows,
                      std::span<const Index> columns, double budget) {
  if (ridge_ > kLargestRidge) return false;
  count_ = std::ssize(variables);
  factor_.reset(count_, kExtraColumns);
  // A constant added within a group changes nothing while its sum is fixed, and makes a kernel that
  // is only conditionally positive definite.
  std::vector<double> diagonal(count_);
  for (Index a = 0; a < count_; ++a) diagonal[a] = std::abs(rows[a][columns[a]]);
  std::ranges::nth_element(diagonal, diagonal.begin() + count_ / 2);
  const double constant = diagonal[count_ / 2];
  const double ridge = ridge_ * kRidge * std::sqrt(static_cast<double>(count_) + 16);
  for (Index a = 0; a < count_; ++a) {
    double* out = factor_[a];
    for (Index b = a; b < count_; ++b) {
      out[b] = rows[a][columns[b]] + (variables[a].group == variables[b].group ? constant : 0);
    }
    out[a] += ridge * std::abs(out[a]);
    out[count_] = variables[a].slope;
    out[count_ + 1 + variables[a].group] = 1;
  }
  if (!factor_.factorise(dense::BadPivot::fail, team_)) {
    ridge_ *= 16;
    return false;
  }
  descend(variables, budget);
  return true;
}

void NewtonStep::descend(std::span<FreeVariable> variables, double budget) {
  live_.assign(count_, 1);
  const Index most_bounds = static_cast<Index>(budget) / (count_ * (count_ + 50)) + 1;
  for (Index turn = 0; turn < std::min(most_bounds, count_ - 1); ++turn) {
    team_.check();
    const std::vector<double> slope = projected_slope(variables);
    const std::vector<double> change = direction(variables, slope);
    if (!std::ranges::all_of(change, [](double x) { return std::isfinite(x); })) return;
    const auto bound_ahead = [&](Index a) {
      return change[a] > 0 ? variables[a].high : variables[a].low;
    };
    double length = 1;
    Index blocking = -1;
    for (Index a = 0; a < count_; ++a) {
      if (change[a] == 0) continue;
      const double reach = (bound_ahead(a) - variables[a].value) / change[a];
      if (reach < length) {
        length = reach;
        blocking = a;
      }
    }
    for (Index a = 0; a < count_; ++a) {
      FreeVariable& v = variables[a];
      v.value =
          a == blocking ? bound_ahead(a) : std::clamp(v.value + length * change[a], v.low, v.high);
      factor_[a][count_] = (1 - length) * slope[a];
    }
    if (blocking < 0) return;
    live_[blocking] = 0;
    factor_.remove(blocking);
  }
}

// U'^-1 times the slopes, less its components along the groups' sums.
std::vector<double> NewtonStep::projected_slope(std::span<const FreeVariable> variables) {
  const auto column = [&](Index b) {
    std::vector<double> values(count_);
    for (Index a = 0; a < count_; ++a) values[a] = factor_[a][b];
    return values;
  };
  std::array<bool, kMostGroups> present{};
  for (Index a = 0; a < count_; ++a) present[variables[a].group] |= live_[a] != 0;
  std::vector<double> slope = column(count_);
  std::vector<double> previous;
  for (int group = 0; group < kMostGroups; ++group) {
    if (!present[group]) continue;
    std::vector<double> normal = column(count_ + 1 + group);
    if (!previous.empty()) remove_component(normal, previous);
    remove_component(slope, normal);
    previous = std::move(normal);
  }
  return slope;
}

std::vector<double> NewtonStep::direction(std::span<const FreeVariable> variables,
                                          const std::vector<double>& slope) {
  std::vector<double> change = slope;
  factor_.back_substitute(change, team_);
  std::array<Index, kMostGroups> largest{-1, -1};
  for (Index a = count_ - 1; a >= 0; --a) {
    if (live_[a] == 0) continue;
    change[a] = -change[a];
    const int group = variables[a].group;
    if (largest[group] < 0 || std::abs(change[a]) > std::abs(change[largest[group]])) {
      largest[group] = a;
    }
  }
  // Rounding must not leak out of the sums, so each group's largest change balances the others.
  std::array<double, kMostGroups> others{};
  for (Index a = 0; a < count_; ++a) {
    const int group = variables[a].group;
    if (a != largest[group]) others[group] += change[a];
  }
  for (int group = 0; group < kMostGroups; ++group) {
    if (largest[group] >= 0) change[largest[group]] = -others[group];
  }
  return change;
}

template bool NewtonStep::step<float>(std::span<FreeVariable>, std::span<const float* const>,
                                      std::span<const Index>, double);
template bool NewtonStep::step<double>(std::span<FreeVariable>, std::span<const double* const>,
                                       std::span<const Index>, double);

}  // namespace widemargin::qp
