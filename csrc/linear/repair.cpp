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
  std::vector<Index> columns;
  double held = 0;
  for (Index j = 0; j < std::ssize(misses); ++j) {
    if (!problem.is_free(j) && !(squared(misses[j]) > kColumnFraction * distance)) continue;
    columns.push_back(j);
    held += problem.is_free(j) ? 0 : squared(misses[j]);
  }
  return held > kAllFraction * distance ? columns : std::vector<Index>{};
}

}  // namespace

// With U those columns and R the multipliers' room, the least change is R U (U'R U)^-1 misses.
bool repair_large_columns(const Problem& problem, const Vector& model, const Vector& dual_weights,
                          Vector& duals) {
  const StoredDesign* design = problem.design.stored();
  Vector misses = model;
  for (const Index j : problem.free_unknowns()) misses[j] = 0;
  add_scaled(misses, -1, dual_weights);
  const std::vector<Index> columns = worst_columns(problem, misses);
  if (columns.empty()) return false;

  Vector room(problem.rows());
  for (Index i = 0; i < problem.rows(); ++i) {
    room[i] = problem.cost[i] *
              std::min({std::abs(duals[i]), duals[i] - problem.low[i], problem.high[i] - duals[i]});
  }
  dense::Symmetric gram(std::ssize(columns));
  design->add_gram(room.data(), columns, gram);
  dense::Cholesky factor(std::move(gram));
  if (!factor.factorise(dense::BadPivot::fail, design->team())) return false;
  Vector solved(columns.size());
  for (Index k = 0; k < factor.size(); ++k) solved[k] = misses[columns[k]];
  factor.solve(solved, design->team());

  Vector direction(model.size());
  for (Index k = 0; k < factor.size(); ++k) direction[columns[k]] = solved[k];
  Vector fractions(problem.rows());  // of each row's room
  design->multiply(direction.data(), fractions.data());
  for (Index i = 0; i < problem.rows(); ++i) {
    if (room[i] > 0 && !(std::abs(fractions[i]) < 1)) return false;
  }
  for (Index i = 0; i < problem.rows(); ++i) {
    if (!(room[i] > 0)) continue;
    duals[i] = std::clamp(duals[i] + room[i] / problem.cost[i] * fractions[i], problem.low[i],
                          problem.high[i]);
  }
  return true;
}

}  // namespace widemargin::linear
