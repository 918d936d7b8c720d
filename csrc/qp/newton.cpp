#include "qp/newton.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernel/row_sums.h"
#include "qp/problem.h"
#include "qp/state.h"

namespace widemargin::qp {
namespace {

// A factor this large takes 20 MB.
constexpr Index kMostVariables = 1600;
constexpr Index kExtraColumns = 1 + kMostGroups;
constexpr Index kVectorDoubles = 8;
// A Hessian that needs a larger ridge than this is indefinite, not merely rounded.
constexpr double kLargestRidge = 1e-3;
// Times the root of the size: about the norm of a matrix of random roundings.
constexpr double kRidge = 4;

double dot(const double* x, const double* y, Index count) {
  std::array<double, kVectorDoubles> sums{};
  Index k = 0;
  for (; k + kVectorDoubles <= count; k += kVectorDoubles) {
    for (Index lane = 0; lane < kVectorDoubles; ++lane) sums[lane] += x[k + lane] * y[k + lane];
  }
  return std::inner_product(x + k, x + count, y + k,
                            std::accumulate(sums.begin(), sums.end(), 0.0));
}

void remove_component(std::vector<double>& x, const std::vector<double>& along) {
  const Index count = std::ssize(x);
  const double fraction =
      dot(x.data(), along.data(), count) / dot(along.data(), along.data(), count);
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
  stride_ = round_up(count_ + kExtraColumns, kVectorDoubles) | kVectorDoubles;
  factor_.reserve(count_ * stride_);
  // A constant added within a group changes nothing while its sum is fixed, and makes a kernel that
  // is only conditionally positive definite.
  std::vector<double> diagonal(count_);
  for (Index a = 0; a < count_; ++a) diagonal[a] = std::abs(rows[a][columns[a]]);
  std::ranges::nth_element(diagonal, diagonal.begin() + count_ / 2);
  const double constant = diagonal[count_ / 2];
  const double ridge = ridge_ * kRidge * std::sqrt(static_cast<double>(count_) + 16);
  for (Index a = 0; a < count_; ++a) {
    double* out = row(a);
    std::fill_n(out, stride_, 0.0);
    for (Index b = a; b < count_; ++b) {
      out[b] = rows[a][columns[b]] + (variables[a].group == variables[b].group ? constant : 0);
    }
    out[a] += ridge * std::abs(out[a]);
    out[count_] = variables[a].slope;
    out[count_ + 1 + variables[a].group] = 1;
  }
  if (!factorise()) {
    ridge_ *= 16;
    return false;
  }
  descend(variables, budget);
  return true;
}

bool NewtonStep::factorise() {
  const simd::Tiles<double>& tiles = tiles_for<double>(team_.isa());
  std::vector<const double*> above;
  std::vector<double> weights(count_);
  for (Index a = 0; a < count_; ++a) {
    if (a % 64 == 63) team_.check();
    double* out = row(a);
    for (Index b = 0; b < a; ++b) weights[b] = -above[b][a];
    const Index begin = a / kVectorDoubles * kVectorDoubles;
    tiles.add_rows(above.data(), weights.data(), a, begin, stride_, out);
    if (!(out[a] > 0)) return false;
    const double inverse = 1 / std::sqrt(out[a]);
    for (Index b = a; b < stride_; ++b) out[b] *= inverse;
    above.push_back(out);
  }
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
      row(a)[count_] = (1 - length) * slope[a];
    }
    if (blocking < 0) return;
    fix(blocking);
  }
}

// U'^-1 times the slopes, less its components along the groups' sums.
std::vector<double> NewtonStep::projected_slope(std::span<const FreeVariable> variables) {
  const auto column = [&](Index b) {
    std::vector<double> values(count_);
    for (Index a = 0; a < count_; ++a) values[a] = live_[a] != 0 ? row(a)[b] : 0;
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
  std::vector<double> change(count_);
  std::array<Index, kMostGroups> largest{-1, -1};
  for (Index a = count_ - 1; a >= 0; --a) {
    if (live_[a] == 0) continue;
    const double known = dot(row(a) + a + 1, change.data() + a + 1, count_ - a - 1);
    change[a] = -(slope[a] + known) / row(a)[a];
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

// Drops one variable from the factor, by rotating its row into the rows below.
void NewtonStep::fix(Index fixed) {
  live_[fixed] = 0;
  double* spare = row(fixed);
  const Index end = count_ + kExtraColumns;
  for (Index a = fixed + 1; a < count_; ++a) {
    if (live_[a] == 0) continue;
    double* kept = row(a);
    const double length = std::sqrt(kept[a] * kept[a] + spare[a] * spare[a]);
    const double cosine = kept[a] / length;
    const double sine = spare[a] / length;
    for (Index b = a; b < end; ++b) {
      const double x = kept[b];
      kept[b] = cosine * x + sine * spare[b];
      spare[b] = cosine * spare[b] - sine * x;
    }
  }
}

template bool NewtonStep::step<float>(std::span<FreeVariable>, std::span<const float* const>,
                                      std::span<const Index>, double);
template bool NewtonStep::step<double>(std::span<FreeVariable>, std::span<const double* const>,
                                       std::span<const Index>, double);

}  // namespace widemargin::qp
