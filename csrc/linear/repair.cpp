#include "linear/repair.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dense/cholesky.h"
#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// A column counts if it holds this fraction of the squared distance, and those that count must hold
// the second.
constexpr double kColumnFraction = 0.01;
constexpr double kAllFraction = 0.9;

std::vector<Index> worst_columns(const Problem& problem, const Vector& misses) {
  const double distance = problem.inner(misses, misses);
  Vector squares(problem.design.width());
  for (Index j = 0; j < std::ssize(misses); ++j)
    squares[j % std::ssize(squares)] += squared(misses[j]);
  std::vector<Index> columns;
  double held = 0;
  for (Index j = 0; j < std::ssize(squares); ++j) {
    if (!problem.is_free(j) && !(squares[j] > kColumnFraction * distance)) continue;
    columns.push_back(j);
    held += problem.is_free(j) ? 0 : squares[j];
  }
  return held > kAllFraction * distance ? columns : std::vector<Index>{};
}

// With U the chosen columns and R the multipliers' room, the least change is R U (U'R U)^-1 misses.
// With several outputs a row's duals keep their sum, so R takes away their mean by room. A shift
// that all outputs share then does nothing, so the last output has no unknowns.
class Repair {
 public:
  Repair(const Problem& problem, std::vector<Index> columns, const Vector& duals)
      : problem_(problem), columns_(std::move(columns)), room_(problem.zeros()) {
    for (Index m = 0; m < problem.outputs; ++m) {
      for (Index i = 0; i < problem.rows(); ++i) {
        const double dual = duals[at(m, i)];
        const auto [low, high] = box(m, i);
        room_[at(m, i)] = problem.cost[i] * std::min({std::abs(dual), dual - low, high - dual});
      }
    }
  }

  [[nodiscard]] Index size() const { return problem_.independent_outputs() * count(); }

  bool apply(const Vector& misses, Vector& duals) const {
    dense::Cholesky factor(gram());
    if (!factor.factorise(dense::BadPivot::fail, problem_.design.team())) return false;
    Vector solved(size());
    for (Index k = 0; k < size(); ++k) solved[k] = misses[unknown(k)];
    factor.solve(solved, problem_.design.team());
    Vector direction(misses.size());
    for (Index k = 0; k < size(); ++k) direction[unknown(k)] = solved[k];
    Vector scores = problem_.zeros();
    problem_.multiply(direction, scores);
    for (Index i = 0; i < problem_.rows(); ++i) {
      double mean = 0;
      const double share = mean_share(i);
      for (Index m = 0; m < problem_.outputs; ++m)
        mean += share * room_[at(m, i)] * scores[at(m, i)];
      for (Index m = 0; m < problem_.outputs; ++m) {
        if (!(room_[at(m, i)] > 0)) continue;
        const double fraction = scores[at(m, i)] - mean;  // of the room
        if (!(std::abs(fraction) < 1)) return false;
        const auto [low, high] = box(m, i);
        double& dual = duals[at(m, i)];
        dual = std::clamp(dual + room_[at(m, i)] / problem_.cost[i] * fraction, low, high);
      }
    }
    return true;
  }

 private:
  [[nodiscard]] Index count() const { return std::ssize(columns_); }
  [[nodiscard]] Index at(Index output, Index i) const { return output * problem_.stride() + i; }
  [[nodiscard]] Index unknown(Index k) const {
    return k / count() * problem_.design.width() + columns_[k % count()];
  }

  [[nodiscard]] std::pair<double, double> box(Index output, Index i) const {
    if (problem_.outputs == 1) return {problem_.low[i], problem_.high[i]};
    if (problem_.target[at(output, i)] == 0) return {-kInfinity, 0};
    return {0, problem_.largest_dual()};
  }

  // The weight of a unit of room in a row's mean. One output has no mean to take away.
  [[nodiscard]] double mean_share(Index i) const {
    double total = 0;
    for (Index m = 0; m < problem_.outputs; ++m) total += room_[at(m, i)];
    return problem_.outputs > 1 && total > 0 ? 1 / total : 0;
  }

  [[nodiscard]] dense::Symmetric gram() const {
    dense::Symmetric sum(size());
    std::vector<Index> place(problem_.design.width(), count());  // the others share a spare one
    for (Index k = 0; k < count(); ++k) place[columns_[k]] = k;
    Vector row;
    std::vector<Index> loose;
    for (Index i = 0; i < problem_.rows(); ++i) {
      problem_.design.team().check_now_and_then(i);
      loose.clear();
      for (Index m = 0; m < problem_.independent_outputs(); ++m) {
        if (room_[at(m, i)] > 0) loose.push_back(m);
      }
      if (loose.empty()) continue;
      row.assign(count() + 1, 0);
      problem_.design.stored()->for_each_entry(i, [&](Index j, double x) { row[place[j]] = x; });
      const double share = mean_share(i);
      for (const Index a : loose) {
        for (const Index b : loose) {
          const double weight = room_[at(a, i)] * ((a == b ? 1 : 0) - share * room_[at(b, i)]);
          for (Index k = 0; k < count(); ++k) {
            add_scaled(std::span(sum[a * count() + k] + b * count(), count()), weight * row[k],
                       std::span(row).first(count()));
          }
        }
      }
    }
    return sum;
  }

  const Problem& problem_;
  std::vector<Index> columns_;
  Vector room_;  // by output and row
};

}  // namespace

bool repair_large_columns(const Problem& problem, const Vector& model, const Vector& dual_weights,
                          Vector& duals) {
  Vector misses = model;
  for (const Index j : problem.free_unknowns()) misses[j] = 0;
  add_scaled(misses, -1, dual_weights);
  std::vector<Index> columns = worst_columns(problem, misses);
  if (columns.empty()) return false;
  const Repair repair(problem, std::move(columns), duals);
  return repair.size() <= kLargestGram && repair.apply(misses, duals);
}

}  // namespace widemargin::linear
