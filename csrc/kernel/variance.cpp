#include "kernel/variance.h"

#include <array>
#include <numeric>
#include <vector>

#include "base/parallel.h"

namespace widemargin {
namespace {

// The weighted mean over all entries of term(x). Zeros are counted rather than summed, so it makes
// no difference whether they are stored.
template <class Term>
double mean_of(const Matrix& data, const double* weights, Team& team, const Term& term) {
  constexpr Index kChains = 4;  // independent sums, chosen by column
  std::vector<double> row_sums(data.rows);
  const double row_cost = 2 * static_cast<double>(data.stored()) / static_cast<double>(data.rows);
  sweep({0, data.rows}, 10 + row_cost, team, [&](Range piece) {
    for (Index row = piece.begin; row < piece.end; ++row) {
      if (weights[row] == 0) continue;
      std::array<double, kChains> sums{};
      Index zeros = data.columns;
      data.for_each_entry(row, [&](Index column, double x) {
        const std::array<double, 2> choice{0, term(x)};
        sums[column & (kChains - 1)] += choice[x != 0 ? 1 : 0];
        zeros -= x != 0 ? 1 : 0;
      });
      const double from_zeros = zeros > 0 ? static_cast<double>(zeros) * term(0) : 0;
      row_sums[row] = std::accumulate(sums.begin(), sums.end(), from_zeros);
    }
  });
  const double total = std::accumulate(weights, weights + data.rows, 0.0);
  double mean = 0;
  for (Index row = 0; row < data.rows; ++row) mean += weights[row] / total * row_sums[row];
  return mean / static_cast<double>(data.columns);
}

}  // namespace

double weighted_variance(const Matrix& data, const double* weights, Team& team) {
  // Working from a value of the data makes the variance of constant data exactly zero.
  double anchor = 0;
  Index row = 0;
  while (weights[row] == 0) ++row;
  data.for_each_entry(row, [&](Index column, double x) { anchor = column == 0 ? x : anchor; });
  const double mean = anchor + mean_of(data, weights, team, [=](double x) { return x - anchor; });
  return mean_of(data, weights, team, [=](double x) { return (x - mean) * (x - mean); });
}

}  // namespace widemargin
