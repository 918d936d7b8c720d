#include "model/weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace widemargin {
namespace {

// A sum of coefficients this small, relative to their sizes, is zero but for rounding.
constexpr double kZeroSum = 1e-9;

bool all_sum_to_zero(const Matrix& coefficients) {
  for (Index problem = 0; problem < coefficients.rows; ++problem) {
    double sum = 0;
    double size = 0;
    coefficients.for_each_entry(problem, [&](Index, double coefficient) {
      sum += coefficient;
      size += std::abs(coefficient);
    });
    if (std::abs(sum) > kZeroSum * size) return false;
  }
  return true;
}

// The first vector, in the columns that have no zeros. Coefficients that sum to zero give the same
// w without it; but their sum is only zero up to rounding, which a large offset would magnify.
std::vector<double> common_offset(const Matrix& vectors, Team& team) {
  std::vector<double> offset(vectors.columns);
  std::vector<Index> nonzeros(vectors.columns);
  for (Index row = 0; row < vectors.rows; ++row) {
    team.check();
    vectors.for_each_entry(row, [&](Index j, double value) { nonzeros[j] += value != 0 ? 1 : 0; });
  }
  if (vectors.rows == 0) return offset;
  vectors.for_each_entry(
      0, [&](Index j, double x) { offset[j] = nonzeros[j] == vectors.rows ? x : 0; });
  return offset;
}

}  // namespace

LinearWeights linear_weights(const Matrix& coefficients, const Matrix& vectors, Team& team) {
  const Index columns = vectors.columns;
  const std::vector<double> offset =
      all_sum_to_zero(coefficients) ? common_offset(vectors, team) : std::vector<double>(columns);
  std::vector<double> w(columns);
  std::vector<std::int32_t> met;  // the columns in which a sparse w may not be zero
  LinearWeights weights{{}, {}, {0}};
  for (Index problem = 0; problem < coefficients.rows; ++problem) {
    team.check();
    coefficients.for_each_entry(problem, [&](Index row, double coefficient) {
      const auto add = [&](Index j, double x) { w[j] += coefficient * (x - offset[j]); };
      if (!vectors.is_sparse()) return vectors.for_each_entry(row, add);
      vectors.for_each_entry(row, [&](Index j, double x) {
        if (w[j] == 0) met.push_back(static_cast<std::int32_t>(j));
        add(j, x);
      });
    });
    if (!vectors.is_sparse()) {
      weights.values.insert(weights.values.end(), w.begin(), w.end());
      std::ranges::fill(w, 0);
    }
    std::ranges::sort(met);
    for (const std::int32_t j : std::exchange(met, {})) {
      if (w[j] == 0) continue;
      weights.column_of.push_back(j);
      weights.values.push_back(std::exchange(w[j], 0));
    }
    weights.row_start.push_back(std::ssize(weights.values));
  }
  return weights;
}

}  // namespace widemargin
